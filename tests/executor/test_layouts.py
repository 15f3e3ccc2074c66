"""Native kernels on every kind of memory layout, with each array against an unreadable page."""

import itertools

import numpy as np
import pytest

import minigraph as mg
from minigraph.executor.binding import nests
from minigraph.executor.llvm import compiler
from minigraph.executor.loops.addresses import address_of
from tests.executor.fences import fenced, fenced_copy
from tests.executor.graphs import graph_of
from tests.support import assert_identical, layouts

pytestmark = pytest.mark.usefixtures("fenced_outputs")


@pytest.fixture(params=[16, 32, 64])
def vector_bytes(request, monkeypatch):
    """LLVM splits or widens vectors to fit the host, so any width runs anywhere."""
    monkeypatch.setattr(compiler._host(), "vector_bytes", request.param)


def ramp(shape, dtype="float32"):
    values = np.arange(np.prod(shape, dtype=int)).reshape(shape) % 97
    return np.asarray(values + 1j if dtype.startswith("complex") else values).astype(dtype)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64", "complex128"])
def test_every_motion_with_every_tail(dtype, vector_bytes):
    graph = graph_of(lambda a, b, c, d: a + b + c + d, *[("n",)] * 4, dtype=dtype)
    unstrided = graph_of(lambda a, b: a + b, ("n",), ("n",), dtype=dtype)
    for size, at_end in itertools.product(range(67), (True, False)):
        x = ramp((size,), dtype)
        a, b, c = (fenced_copy(x, steps=[step], at_end=at_end) for step in (1, -1, 3))
        d = np.broadcast_to(fenced_copy(np.ones((), dtype)), (size,))
        assert_identical(graph(a, b, c, d), x + x + x + d)
        assert_identical(unstrided(a, b), x + x)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
@pytest.mark.parametrize("width", [2, 3, 4, 5])
def test_interleaved_channels_with_every_tail(width, dtype, vector_bytes):
    graph = graph_of(lambda a, b: a[:, ::-1] + b, ("n", width), (width,), dtype=dtype)
    for size, at_end in itertools.product(range(67), (True, False)):
        x, bias = fenced_copy(ramp((size, width), dtype), at_end=at_end), ramp((width,), dtype)
        assert_identical(graph(x, bias), x[:, ::-1] + bias)


@pytest.mark.parametrize("shape", [(50, 1), (50, 2), (37, 3), (2, 7), (3, 50), (130, 130)], ids=str)
def test_short_inner_axes_and_mixed_orders(shape, vector_bytes):
    graph = graph_of(lambda a, b: a * b[0] - b, ("n", "m"), ("n", "m"))
    x = ramp(shape)
    for first, second in itertools.product([(0, 1), (1, 0)], repeat=2):
        assert_identical(graph(fenced_copy(x, first), fenced_copy(x, second)), x * x[0] - x)


def noise(shape, dtype):
    """No two rows or columns are alike, as those of a ramp can be."""
    return np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 40, shape).astype(dtype)


@pytest.fixture
def motions(monkeypatch):
    """Those of the kernels that are asked for, apart from mere copies."""
    seen = set()

    def compiled(structure):
        seen.update(structure.motions if len(structure.statements) > 1 else ())
        return compiler.compiled(structure)

    monkeypatch.setattr(nests, "compiled", compiled)
    return seen


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "int64"])
def test_transposed_tiles_with_every_edge(dtype, vector_bytes, motions):
    graph = graph_of(lambda a, b: a + b, ("n", "m"), ("n", "m"), dtype=dtype)
    shapes = [(16, 1025), (1025, 16), (17, 1039), *((256 + n, 273 - n) for n in range(18))]
    for shape, at_end in itertools.product(shapes, (True, False)):
        x, y = noise((2, *shape), dtype)
        assert_identical(graph(fenced_copy(x), fenced_copy(y, (1, 0), at_end=at_end)), x + y)
    assert "transposed" in motions


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("reduce", [np.sum, np.max])
def test_transposed_tiles_in_reductions(dtype, axis, reduce, motions):
    def program(a, b):
        return reduce(a * b, axis)

    graph = graph_of(program, ("n", "m"), ("n", "m"), dtype=dtype)
    for shape in (16, 1025), (1025, 16), (257, 273), (64, 256), (270, 530):
        x, y = noise((2, *shape), dtype) // 8
        for function in graph, mg.jit(program):
            result = function(fenced_copy(x), fenced_copy(y, (1, 0)))
            assert_identical(result, np.asarray(program(x, y)))
    assert "transposed" in motions


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
@pytest.mark.parametrize("width", [2, 3, 7])
def test_short_rows_are_joined(dtype, width, motions):
    def program(image, gain, bias):
        image[1:] = image[1:] * gain[::-1] + bias
        return image * gain

    gain, bias = noise((2, width), dtype)
    for height in 8193, 8192 + 255, 9000:
        x = noise((height, width), dtype)
        result = mg.jit(program)(written := x.copy(), fenced_copy(gain), fenced_copy(bias))
        assert_identical(result, program(x, gain, bias))
        assert_identical(written, x)
    graph = graph_of(lambda a, b: a * b, ("n", "m", width), (width,), dtype=dtype)
    for shape in (64, 64), (65, 131):
        x = noise((*shape, width), dtype)
        assert_identical(graph(fenced_copy(x), gain), x * gain)
    assert not motions & {"second", "third"}


@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "complex128"])
def test_stores_past_the_cache_at_every_alignment(dtype, vector_bytes, monkeypatch):
    bypasses, decide = [], nests._bypasses_cache
    monkeypatch.setattr(nests, "largest_kept_bytes", lambda: 0)
    monkeypatch.setattr(
        nests, "_bypasses_cache", lambda *how: bypasses.append(decide(*how)) or bypasses[-1]
    )
    for shape in (67, 801), (3, 1024), (1, 40_003):
        x, row = noise((shape[0], shape[1] + 1), dtype), noise(shape[1], dtype)
        result = mg.jit(lambda x, row: x[:, 1:] * row)(fenced_copy(x), fenced_copy(row))
        assert_identical(result, x[:, 1:] * row)
    assert all(bypasses)


@pytest.mark.parametrize("threads", [2, 3, 5])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=str)
@pytest.mark.parametrize("shape", [(149, 151), (200, 219), (1, 43_781)], ids=str)
def test_a_few_tiles_are_shared_evenly(shape, order, threads, monkeypatch):
    counts, launch = [], nests.launch_kernel

    def counting(w, nest, tiling, *rest):
        counts.append(np.prod(tiling.tiles))
        launch(w, nest, tiling, *rest)

    monkeypatch.setattr(nests, "launch_kernel", counting)
    monkeypatch.setattr(nests.Writer, "threads_for", lambda *_: threads)
    x, y = noise(shape, "float64"), noise(shape, "float32")
    assert_identical(
        mg.jit(lambda x, y: x * y + x)(fenced_copy(x), fenced_copy(y, order)), x * y + x
    )
    assert [count % threads for count in counts] == [0]


@pytest.mark.parametrize("width", [16, 32])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_four_chains_give_the_bits_of_two(dtype, width, monkeypatch):
    def results():
        wave = mg.jit(lambda x: np.sin(x[:, 1:]) * np.tanh(x[:, :0:-1].real))
        return [wave(fenced_copy(x)) for x in inputs]

    inputs = [noise((37, length), dtype) for length in (514, 544, 1001)]
    inputs[0][3, -1], inputs[1][5, 17] = 1e30, np.nan  # these take the careful branches
    chains, compile_ = set(), nests.compiled
    monkeypatch.setattr(compiler._host(), "vector_bytes", width)
    narrow = results()
    monkeypatch.setattr(nests, "_FEWEST_FOR_FOUR_CHAINS", 0)
    monkeypatch.setattr(nests, "compiled", lambda how: chains.add(how.chains) or compile_(how))
    for wide, expected in zip(results(), narrow, strict=True):
        assert_identical(wide, expected)
    assert 4 in chains


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_many_transposed_operands_of_mixed_sizes(order):
    def program(a, b, c, d, e, f):
        return a + b * c - d[..., ::-1] + e[:, ::-1] * f

    dtypes = ["float32", "int8", "float64", "int16", "float32", "complex128"]
    arrays = [np.roll(noise((19, 37, 41), dtype), i) for i, dtype in enumerate(dtypes)]
    held = [arrays[0], *(fenced_copy(x, order) for x in arrays[1:])]
    assert_identical(mg.jit(program)(*held), program(*arrays))


@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "complex64", "complex128"])
@pytest.mark.parametrize(
    "program",
    [
        lambda x: x.T,
        lambda x: x.transpose(0, 2, 1).copy(),
        lambda x: x.transpose(1, 0, 2).reshape(len(x[0]), -1),
        lambda x: x.reshape(-1),
        lambda x: (x.T * x.T).reshape(-1),
        lambda x: x[::-1, 1:, ::-1],
        lambda x: np.broadcast_to(x[:, :1], x.shape),
    ],
)
def test_a_large_fetched_view_is_a_copy_in_c_order(program, dtype):
    x = noise((23, 47, 67), dtype)
    for order in (0, 1, 2), (2, 0, 1):
        result = mg.trace(program, x)(held := fenced_copy(x, order))
        assert_identical(result, program(x))
        assert result.flags.c_contiguous and result.flags.writeable
        assert not np.may_share_memory(result, held)


@pytest.mark.parametrize("gap", [1, 2, 3, 7])
def test_unaligned_arrays(gap):
    x = ramp((41,), "float64")
    a = fenced_copy(x, gap=gap)
    assert not a.flags.aligned
    assert_identical(graph_of(lambda a: a * a[::-1], ("n",), dtype="float64")(a), x * x[::-1])


def test_a_field_of_packed_records():
    records = np.zeros(23, [("tag", "u1"), ("value", "f4")])
    records["value"] = ramp((23,))
    assert_identical(graph_of(lambda a: a + 1, ("n",))(records["value"]), ramp((23,)) + 1)


def test_overlapping_windows():
    windows = np.lib.stride_tricks.sliding_window_view(fenced_copy(ramp((40,))), 11)
    assert_identical(graph_of(lambda a: a + 1, ("n", "m"))(windows), windows + 1)


@pytest.mark.parametrize("shape", [(2,) * 12, (1,) * 61 + (2, 3, 2)], ids=len)
def test_high_rank(shape):
    x = ramp(shape)
    result = graph_of(lambda a: a.T + a, shape)(fenced_copy(x))
    assert np.array_equal(result.ravel(), (x.T + x).ravel())


def test_any_nonzero_byte_is_true(backend):
    raw = np.arange(256, dtype=np.uint8)
    graph = graph_of(
        lambda a, b: (a.astype("int32"), ~a, a == b, a ^ b, a & b, mg.where(a, 1, 0)),
        *[(256,)] * 2,
        dtype="bool",
    )
    results = mg.Executor(backend).run(graph, {"a": raw.view(bool), "b": raw[::-1].view(bool)})
    a, b = raw != 0, raw[::-1] != 0
    for got, expected in zip(results, (a, ~a, a == b, a ^ b, a & b, a), strict=True):
        assert got.tolist() == expected.tolist()


@pytest.mark.parametrize("shape", [(1, 400_003), (701, 603), (130_001, 3), (67, 71, 73)], ids=str)
def test_tiles_shared_between_threads_cover_the_result(shape):
    x = ramp(shape)
    graph = graph_of(lambda a, b: mg.sqrt(a) / (b + 1), shape, shape, dtype="float32")
    feed = {"a": fenced_copy(x), "b": fenced_copy(x, list(range(x.ndim))[::-1])}
    assert_identical(*mg.Executor(threads=4).run(graph, feed), np.sqrt(x) / (x + 1))


def test_slices_with_huge_steps_and_ends():
    x = ramp((5,))
    for key in np.s_[:: 2**62, :: -(2**62), -(2**62) : 2**62, 2**62 :]:
        assert_identical(graph_of(lambda a, k=key: a[k] + 1, ("n",))(fenced_copy(x)), x[key] + 1)


def test_a_corner_of_a_huge_broadcast():
    graph = graph_of(lambda a: mg.broadcast_to(a, (2**55, 3))[-2:] + 1, (3,))
    assert_identical(graph(fenced_copy(ramp((3,)))), np.float32([[1, 2, 3]] * 2))


def test_a_kernel_never_reads_past_an_array_that_is_too_small():
    [step] = mg.Executor().plan(graph_of(lambda a: a + 1, (9,))).steps
    [nest] = step.nests
    with pytest.raises(AssertionError, match="would reach index 0 to 8 of 8"):
        address_of(nest.loads[0].at, (8,), (4,), 4, nest.extents)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape, axis", [((70, 16), 1), ((13,), 0), ((3, 70, 5), (0, 2))])
def test_short_sums_do_not_depend_on_the_layout(shape, axis, dtype):
    x, total = np.random.default_rng(0).random(shape, dtype), mg.jit(lambda x: x.sum(axis))
    np.testing.assert_allclose(total(x), x.astype("g").sum(axis), rtol=4 * np.finfo(dtype).eps)
    for held in layouts(x).values():
        assert_identical(total(held), total(x))


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("rows", [16, 18, 33])
def test_sharing_leaves_a_transposed_tile_its_least_height(rows, at_end, monkeypatch):
    monkeypatch.setattr(nests.Writer, "threads_for", lambda *_: 64)
    x = noise((rows, 1100), "int8")
    y = fenced(x.shape, x.dtype, (1, rows), at_end=at_end)
    y[...] = x
    assert_identical(mg.jit(lambda x, y: x + y)(x, y), x + x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_choice_between_numbers_reads_only_their_bytes(dtype):
    choose = mg.jit(lambda x, y, z: (mg.where(x != 0, y, x), mg.where(x < 0, x, z)))
    numbers = [fenced_copy(np.array(number, dtype)) for number in (2, 3, 5)]
    assert choose(*numbers) == (3, 5)
