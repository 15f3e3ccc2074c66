"""Models from the Hugging Face Hub, beside ONNX Runtime."""

import numpy as np
from huggingface_hub import hf_hub_download

from tests.onnx.importing.models import agrees

MINILM = "Xenova/all-MiniLM-L6-v2"


def tokens(batch, length):
    rng = np.random.default_rng([batch, length])
    lengths = rng.integers(1, length + 1, (batch, 1))
    return {
        "input_ids": rng.integers(0, 30522, (batch, length)),
        "attention_mask": (np.arange(length) < lengths).astype(np.int64),
        "token_type_ids": rng.integers(0, 2, (batch, length)),
    }


def test_minilm_loads_once_and_runs_at_any_size():
    feeds = [tokens(*shape) for shape in [(1, 1), (1, 9), (3, 17), (8, 128)]]
    graph = agrees(hf_hub_download(MINILM, "onnx/model.onnx"), *feeds, atol=1e-4)
    assert list(graph.inputs) == ["input_ids", "attention_mask", "token_type_ids"]
    assert graph.outputs["last_hidden_state"].shape == ("batch_size", "sequence_length", 384)
