"""Rank sentences by how close they are to a question, with a published ONNX model.

    pip install ".[onnx]" huggingface_hub "tokenizers>=1"
    python examples/rank_sentences.py [QUESTION SENTENCE ...]

The first run downloads the model, 90 MB.
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import minigraph as mg

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
QUESTION = "How do I keep bread from going stale?"
SENTENCES = [
    "The night train to Vienna leaves at ten.",
    "Wrap the loaf in a cloth and store it somewhere cool.",
    "Knead the dough until it springs back.",
    "A compiler turns source code into machine code.",
]

tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
model = mg.onnx.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"))


def embed(texts):
    """A unit vector for each text: the direction of the mean of its tokens' vectors."""
    encoded = tokenizer.encode_batch(texts)
    ids = np.array([each.ids for each in encoded])
    mask = np.array([each.attention_mask for each in encoded])
    total = np.sum(model(ids, mask, np.zeros_like(ids)) * mask[..., np.newaxis], axis=1)
    return total / np.linalg.norm(total, axis=1, keepdims=True)


if __name__ == "__main__":
    question, *sentences = sys.argv[1:] or [QUESTION]
    sentences = sentences or SENTENCES
    vectors = embed([question, *sentences])
    scores = vectors[1:] @ vectors[0]
    print(question)
    for position in np.argsort(-scores):
        print(f"{scores[position]:6.2f}  {sentences[position]}")
