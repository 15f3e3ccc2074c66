import numpy as np
import pytest

import minigraph as mg
from tests.ops.linalg.comparing import assert_all_close, assert_covered, random


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_every_transform(mode, dtype):
    def function(x):
        f = np.fft
        results = [f.fftshift(x), f.ifftshift(x, (0, 2)), f.irfft2(f.rfft2(x), x.shape[-2:])]
        for transform in (f.fft, f.ifft, f.rfft, f.irfft, f.hfft, f.ihfft):
            results += [transform(x), transform(x, 6, 1, "ortho")]
        for transform in (f.fft2, f.ifft2, f.rfft2, f.irfft2, f.fftn, f.ifftn, f.rfftn, f.irfftn):
            results += [transform(x), transform(x, (3, 6), (1, 0), "forward")]
        return results

    assert_covered(mode, function, random((2, 4, 5), dtype))


def test_out_is_written(mode):
    def function(x):
        return [np.fft.fft(x, out=(out := x * 0j)), out]

    assert_covered(mode, function, random((5,)))


def test_a_new_spacing_needs_no_new_trace(backend):
    def function(d):
        return np.fft.fftfreq(5, d), np.fft.rfftfreq(6, d=d)

    compiled = mg.jit(function, backend=backend)
    for d in (0.1, 0.25):
        assert_all_close(compiled(d), function(d), ulps=0)
    assert str(compiled.graph(0.1)) == str(compiled.graph(0.25))
