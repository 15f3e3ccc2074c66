"""Chains between two products of stacks run one matrix at a time."""

import numpy as np
import pytest

import minigraph as mg

RNG = np.random.default_rng(0)


def weights(q, k, mask):
    scores = q @ k.mT / 4 + mask
    e = np.exp(scores - scores.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def attention(q, k, v, mask):
    return weights(q, k, mask) @ v


def with_weights(q, k, v, mask):
    p = weights(q, k, mask)
    return p @ v, p


def across_the_stack(q, k, v, mask):
    p = weights(q, k, mask)
    return (p - p.mean(0, keepdims=True)) @ v


def operands(stack, shared, mask):
    shapes = (*stack, 130, 16), (*shared, 255, 16), (*shared, 255, 9), mask
    return [RNG.standard_normal(shape, np.float32) for shape in shapes]


@pytest.mark.parametrize(
    "stack, shared, mask",
    [
        ((17,), (17,), (255,)),
        ((17,), (), (130, 255)),
        ((3, 6), (3, 1), (3, 1, 1, 255)),
        ((1, 18), (18,), ()),
    ],
)
def test_attention_runs_by_matrix(stack, shared, mask):
    arrays, function = operands(stack, shared, mask), mg.jit(attention)
    assert "loop" in str(function.plan(*arrays))
    expected = attention(*(x.astype("d") for x in arrays))
    np.testing.assert_allclose(function(*arrays), expected, atol=1e-5)


@pytest.mark.parametrize("program", [with_weights, across_the_stack])
def test_a_chain_that_is_needed_whole_stays_whole(program):
    arrays, function = operands((17,), (17,), (255,)), mg.jit(program)
    assert "loop" not in str(function.plan(*arrays))
    expected = program(*(x.astype("d") for x in arrays))
    for result, part in zip(function(*arrays), expected, strict=True):
        np.testing.assert_allclose(result, part, atol=1e-5)
