"""The models of `onnx_models.py`. Each is exported through PyTorch once, and then kept.

They are kept in the folder that MINIGRAPH_MODELS names, or else in ~/.cache/minigraph-models.
"""

import os
import pathlib
import warnings

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

FOLDER = pathlib.Path(os.environ.get("MINIGRAPH_MODELS", "~/.cache/minigraph-models")).expanduser()


def convolution(inputs, outputs, size, stride=1, groups=1):
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = convolution(outputs, outputs, 3), nn.BatchNorm2d(outputs)
        shortcut = [convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*shortcut if stride > 1 else ())

    def forward(self, x):
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (y + self.downsample(x)).relu()


class ResNet18(nn.Sequential):
    """With the names of timm's weights."""

    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = convolution(3, 64, 7, 2), nn.BatchNorm2d(64)
        self.act1, self.maxpool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        for number, width in enumerate((64, 128, 256, 512), 1):
            first = Residual(64, 64, 1) if number == 1 else Residual(width // 2, width, 2)
            self.add_module(f"layer{number}", nn.Sequential(first, Residual(width, width, 1)))
        self.pool, self.flatten = nn.AdaptiveAvgPool2d(1), nn.Flatten()
        self.fc = nn.Linear(512, 1000)


def normalised(*arguments, **options):
    layer = convolution(*arguments, **options)
    return [layer, nn.BatchNorm2d(layer.out_channels, momentum=1.0), nn.ReLU6()]


class InvertedResidual(nn.Sequential):
    def __init__(self, inputs, outputs, stride, expansion):
        wide = inputs * expansion
        super().__init__(
            *normalised(inputs, wide, 1) if expansion > 1 else (),
            *normalised(wide, wide, 3, stride, groups=wide),
            *normalised(wide, outputs, 1)[:2],
        )
        self.adds_input = stride == 1 and inputs == outputs

    def forward(self, x):
        return x + super().forward(x) if self.adds_input else super().forward(x)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(128, 256, 2, batch_first=True), nn.Linear(256, 10)

    def forward(self, x):
        return self.head(self.lstm(x)[0])


class Decoder(nn.Module):
    """A language model of `transformers`, with its cache as plain inputs and outputs."""

    def __init__(self, name):
        import transformers

        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name, use_kernels=False)
        self.new_cache = transformers.DynamicCache

    def forward(self, input_ids, attention_mask, position_ids, *past):
        cache = self.new_cache()
        for layer, pair in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(*pair, layer)
        logits = self.model(
            input_ids,
            attention_mask=attention_mask,
            position_ids=position_ids,
            past_key_values=cache,
        ).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def export(model, path, inputs, outputs):
    """`inputs` has an example and the named axes of each. `outputs` has only the axes."""
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            model.eval(),
            tuple(example for example, _ in inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: axes for name, (_, axes) in inputs.items()} | outputs,
            opset_version=17,
            dynamo=False,
        )


def export_batched(model, path, *shape):
    export(model, path, {"x": (torch.randn(1, *shape), {0: "batch"})}, {"y": {0: "batch"}})


def resnet18(path):
    model = ResNet18()
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    export_batched(model, path, 3, 224, 224)


def mobilenet(path):
    """MobileNetV2's layers, with random weights."""
    layers, inputs = normalised(3, 32, 3, 2), 32
    stages = zip(
        (16, 24, 32, 64, 96, 160, 320), (1, 2, 3, 4, 3, 3, 1), (1, 2, 2, 2, 1, 2, 1), strict=True
    )
    for width, count, stride in stages:
        for each in (stride, *[1] * (count - 1)):
            layers.append(InvertedResidual(inputs, width, each, 1 if width == 16 else 6))
            inputs = width
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1280, 1000)
    model = nn.Sequential(*layers, *normalised(320, 1280, 1), *head)
    with torch.no_grad():  # sets the statistics; without them every activation would fade to 0
        model(torch.randn(2, 3, 224, 224))
    export_batched(model, path, 3, 224, 224)


def lstm(path):
    axes = {0: "batch", 1: "length"}
    export(Tagger(), path, {"x": (torch.randn(1, 100, 128), axes)}, {"y": axes})


def mlp(path):
    layers = nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 10)
    export_batched(nn.Sequential(*layers), path, 64)


def minilm(path):
    published = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    path.write_bytes(pathlib.Path(published).read_bytes())


def distilgpt2(path):
    tokens = {0: "batch", 1: "length"}
    inputs = {
        "input_ids": (torch.ones(2, 3, dtype=torch.int64), tokens),
        "attention_mask": (torch.ones(2, 7, dtype=torch.int64), {0: "batch", 1: "total"}),
        "position_ids": (torch.arange(4, 7).repeat(2, 1), tokens),
    }
    outputs = {"logits": tokens}
    for name in (f"{layer}.{part}" for layer in range(6) for part in ("key", "value")):
        inputs[f"past_key_values.{name}"] = torch.randn(2, 12, 4, 64), {0: "batch", 2: "past"}
        outputs[f"present.{name}"] = {0: "batch", 2: "total"}
    export(Decoder("distilbert/distilgpt2"), path, inputs, outputs)


MODELS = {each.__name__: each for each in (resnet18, mobilenet, lstm, mlp, minilm, distilgpt2)}


def path_of(name: str) -> str:
    path = FOLDER / f"{name}.onnx"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        MODELS[name](partial := path.with_suffix(".partial"))
        partial.rename(path)
    return str(path)
