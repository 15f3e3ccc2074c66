"""Eager against both backends, bit for bit. MINIGRAPH_TEST_PROGRAMS asks for a longer run."""

import os

import pytest

import minigraph as mg
from tests.executor.programs import RandomProgram
from tests.executor.verifier import optimised
from tests.support import assert_identical

PROGRAMS = int(os.environ.get("MINIGRAPH_TEST_PROGRAMS", "80"))


def check(seed):
    program = RandomProgram(seed)
    if not program.expected:
        return
    for backend in ("numpy", "native"):
        optimised(program.graph, backend)
        results = mg.Executor(backend, threads=1 + seed % 2).run(program.graph, program.feed)
        for got, expected in zip(results, program.expected, strict=True):
            assert_identical(got, expected)


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_backends_agree_with_eager(seed, fenced_outputs):
    check(seed)
