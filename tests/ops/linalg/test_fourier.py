import numpy as np
import pytest

import minigraph as mg
from minigraph.core.graph import dtypes as dt
from tests.ops.linalg.comparing import assert_all_close, assert_near_numpy, random
from tests.support import assert_identical, run_in


@pytest.mark.parametrize("dtype", ["int8", "float32", "complex64", "complex128"])
def test_transforms_match_numpy(mode, dtype):
    def function(xp, x):
        f, real = xp.fft, xp.real(x)
        results = [f.fftshift(x), f.ifftshift(x, axes=-1), f.fftfreq(x.shape[1], d=0.1)]
        for transform in (f.fft, f.ifft, f.irfft, f.hfft, f.rfft, f.ihfft):
            y = real if transform in (f.rfft, f.ihfft) else x
            results += [transform(y), transform(y, n=7, axis=0, norm="ortho")]
            results += [transform(y, n=2, norm="forward")]
        for transform in (f.fftn, f.ifftn, f.irfftn, f.rfftn):
            y = real if transform is f.rfftn else x
            results += [transform(y), transform(y, s=(-1, 3), axes=(2, 0), norm="ortho")]
        return results

    assert_near_numpy(mode, function, random((2, 4, 5), dtype))


@pytest.mark.parametrize("dtype", dt.HALF)
def test_half_types_are_transformed_in_float32(mode, dtype):
    x = random((6,), dtype)
    spectrum, signal = run_in(mode, lambda x: (mg.fft.ifft(x), mg.fft.irfft(x)), x)
    assert_all_close([spectrum], [np.fft.ifft(x.astype(float)).astype(np.complex64)], ulps=4)
    assert_all_close([signal], [np.fft.irfft(x.astype(float)).astype(x.dtype)], ulps=1)


def test_one_graph_serves_every_length(backend):
    def function(xp, x):
        f, n = xp.fft, x.shape[0]
        return [f.irfft(f.rfft(x), n=n), f.fft(x, n=2 * n), f.fftshift(f.fftfreq(n)), f.rfftfreq(n)]

    graph = mg.trace(lambda x: function(mg, x), mg.Spec(("n",), "float64"))
    for x in map(random, [(1,), (6,), (7,)]):
        assert_all_close(mg.Executor(backend).run(graph, {"x": x}), function(np, x))
    with pytest.raises(mg.ShapeError, match="0 points"):
        mg.Executor(backend).run(graph, {"x": np.ones(0)})


def test_an_empty_signal_is_padded_with_zeros(mode):
    assert_identical(run_in(mode, lambda x: mg.fft.irfft(x, n=4), np.ones(0, complex)), np.zeros(4))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: mg.fft.fft(x, n=0), ValueError, "0 points"),
        (lambda x: mg.fft.irfft(x[:1]), ValueError, "0 points"),
        (lambda x: mg.fft.hfft(x, norm="none"), ValueError, "'none'"),
        (lambda x: mg.fft.fft(x, axis=1), IndexError, "axis 1"),
        (lambda x: mg.fft.rfft(x * 1j), TypeError, "complex128"),
        (lambda x: mg.fft.fftn(x, s=(2, 2), axes=(0,)), ValueError, "2 lengths for 1 axes"),
        (lambda x: mg.fft.fftfreq(4, dtype=mg.int32), TypeError, "int32"),
        (lambda x: mg.fft.rfftfreq(0), ValueError, "at least 1"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(mg.ones(4))
