import pytest

from tests.compat.snippets import WAYS, check, check_refusal, each

# From NumPy 2.5, the call that gives the expected values warns.
pytestmark = pytest.mark.filterwarnings("ignore:numpy.fix is deprecated")


@each(
    """
    np.real(z), np.imag(z), np.real(i), np.imag(v), np.real(z[0]), np.imag(v[0]), z.real * z.imag
    np.angle(e), np.angle(v), np.isreal(z), np.iscomplex(z), np.isreal(v), np.iscomplex(i)
    np.clip(v, -1, 2), np.clip(i, 0.5, 2)
    np.clip(m, None, s), np.clip(i, -1000, 2), np.clip(m, v[0], 3)
    np.clip(e, 2, 1), np.clip(v + 3, min=e)
    np.clip(i, None, None), np.clip(2, v, 3), np.clip(b, 0, 1)
    np.clip(v, 1, 2, out=v), np.clip(e, -1, 1, e)
    np.round(v), np.round(v / 3, 2), np.around(m * 7, -1), np.round(c * 7, -1), np.round(i, 1)
    np.round(z, 1), np.round(b), np.round(e, 3), np.fix(v), np.fix(i), np.trunc(b)
    np.nan_to_num(e), np.nan_to_num(e, nan=2, posinf=s, neginf=-1), np.nan_to_num(i)
    np.nan_to_num(e.astype("f2")), np.nan_to_num(z + e)
    np.nan_to_num(e, copy=False) is e
    np.isclose(e, e), np.isclose(e, e, equal_nan=True), np.isclose(v, 1.4, 0.1), np.isclose(i, 3)
    np.isclose(1, v, atol=0.5), np.isclose(z, z + 1e-9), np.isclose(b, b), np.isclose(i, -i, atol=s)
    np.isposinf(e), np.isneginf(e), np.isposinf(i)
    np.piecewise(v, [v < 0, v > 2], [lambda x: x - x.max(), 7, lambda x: x * 2])
    np.piecewise(i, i > 0, [lambda x, k: x / k], 2), np.piecewise(s, [s < 0, s > 0], [1, np.square])
    """,
    [*WAYS, "native"],
)
def test_values_and_dtypes_are_numpys(way, snippet):
    check(way, snippet)


@each(
    """
    np.angle(z), np.angle(z, deg=True), np.angle(i), np.angle(b)
    np.sinc(e[:5]), np.sinc(v[:2]), np.sinc(i * 0), np.sinc(b[1]), np.sinc(z[:2]), np.sinc(s)
    """
)
def test_values_are_close_to_numpys(way, snippet):
    check(way, snippet, ulps=4)


@each(
    """
    np.real(v) is v, v.real is v
    z.real[0] = 9; z.imag[1:] *= 2; z
    z.imag = e; z[::2].real = 1; z
    part = z.real; z *= 2; part
    y = z.reshape(2, 3).T.imag; y += 1; z
    z.imag.reshape(2, 3)[0] = 7; z.real.ravel()[0] = 9; z
    v.real = 3; v
    """,
    [*WAYS, "native"],
)
def test_the_parts_are_views(way, snippet):
    check(way, snippet)


@each(
    """
    v.imag[0] = 1; v
    v.imag = 1; v
    np.clip(v, 0, 1, min=0)
    np.clip(v, 0, 1, out=i)
    np.isposinf(z)
    np.piecewise(v, [b], [1, 2, 3])
    """
)
def test_bad_calls_are_refused(way, snippet):
    check_refusal(way, snippet)
