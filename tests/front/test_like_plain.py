"""Handlers, aliases and other array types mean under `jit` what they do in the plain function."""

import contextlib
from collections.abc import Iterable, Sized

import numpy as np
import pytest
import scipy.sparse

import minigraph as mg
from tests.support import assert_identical

INDEFINITE = np.array([[1.0, 2], [2, 1]])


def refused(x):
    return x * x.tolist()[0]


def with_a_named_class(x):
    try:
        return refused(x)
    except ValueError:
        return np.zeros(2)


def with_a_bare_handler(x):
    try:
        return refused(x)
    except:  # noqa: E722
        return np.zeros(2)


def behind_numpys_own_error(x):
    try:
        np.ndarray((1,), float, bytearray(8))[0] = x[0]
    except Exception:
        return np.zeros(2)


def with_suppress(x):
    with contextlib.suppress(ValueError):
        x = refused(x)
    return x


@pytest.mark.parametrize(
    "function", [with_a_named_class, with_a_bare_handler, behind_numpys_own_error, with_suppress]
)
def test_a_handler_cannot_swallow_a_refusal(function):
    with pytest.raises(mg.TraceError, match="needs the value"):
        mg.jit(function)(np.array([2.0, 3]))


def test_handlers_for_other_errors_and_for_ours_by_name_still_run():
    def function(x):
        with contextlib.suppress(KeyError):
            x = {}["missing"]
        try:
            x = x + np.ones(5)
        except ValueError:
            x = x + 1
        try:
            return refused(x)
        except mg.TraceError:
            return x * x[0]

    assert_identical(mg.jit(function)(np.array([2.0, 3])), np.array([9.0, 12]))


def test_a_handler_is_refused_only_on_a_call_where_it_would_fire(backend):
    @mg.jit(backend=backend)
    def is_definite(a):
        try:
            np.linalg.cholesky(a)
        except np.linalg.LinAlgError:
            return False
        return True

    for _ in range(2):
        assert is_definite(np.eye(2))
        with pytest.raises(mg.TraceError, match=r"(?s)a handler would catch.*cholesky\(a\)"):
            is_definite(INDEFINITE)


def test_a_call_that_is_made_for_its_error_raises_it(backend):
    @mg.jit(backend=backend)
    def checked(a):
        with contextlib.suppress(KeyError):
            np.linalg.solve(a * 0, a)
        return a + 1

    with pytest.raises(np.linalg.LinAlgError):
        checked(INDEFINITE)


@pytest.mark.parametrize("flatten", [lambda x: x.ravel(), lambda x: np.ascontiguousarray(x)])
@pytest.mark.parametrize("key", [np.s_[:, 1], np.s_[1], np.s_[1, ::-1], np.s_[:, :2], np.s_[:]])
def test_a_copy_is_made_where_numpy_makes_one(flatten, key):
    def centred(x):
        y = flatten(x)
        y -= y.mean()
        return y + 0

    ours, theirs = (np.arange(12.0).reshape(3, 4) for _ in range(2))
    assert_identical(mg.jit(centred)(ours[key]), centred(theirs[key]))
    assert_identical(ours, theirs)


@pytest.mark.parametrize("hold", [np.asarray, mg.asarray])
def test_a_returned_argument_or_view_is_the_callers_memory(hold):
    function = mg.jit(lambda a, b: (b, a, a.T[1:], a * 1))
    for _ in range(3):
        a, b = hold(np.zeros((2, 3))), hold(np.ones(2))
        second, first, view, copy = function(a, b)
        assert first is a
        assert second is b
        view[0, 1], copy[0, 0] = 5, 7
        assert np.asarray(a).tolist() == [[0, 0, 0], [0, 5, 0]]


class Metres(np.ndarray):
    def __array_ufunc__(self, *_, **__):
        raise AssertionError("the units would be checked here")


class Tagged(np.ndarray):
    pass


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("kind", [np.matrix, Metres])
def test_an_array_with_operators_of_its_own_is_refused(kind):
    other = INDEFINITE.view(kind)
    for call in (mg.jit(lambda a: a * a), lambda a: mg.ones((2, 2)) * a):
        with pytest.raises(mg.DTypeError, match=r"np\.asarray"):
            call(other)
        assert call(INDEFINITE.view(Tagged)).shape == (2, 2)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_operators_yield_to_a_sparse_matrix():
    sparse, tensor = scipy.sparse.csr_array(np.eye(2)), mg.asarray(INDEFINITE)
    assert_identical(tensor @ sparse, INDEFINITE @ sparse)
    assert_identical(tensor == sparse, sparse == INDEFINITE)
    with pytest.raises(mg.TraceError):
        mg.jit(lambda x: x == sparse)(INDEFINITE)


def test_small_things_are_as_in_numpy():
    def function(x):
        kinds = [isinstance(each, Iterable | Sized) for each in (x, x[0], x.sum())]
        return np.array(kinds), x == None, x != None, (x > 1) ** 2  # noqa: E711

    x = np.arange(3.0)
    for got, expected in zip(mg.jit(function)(x), function(x), strict=True):
        assert_identical(got, expected)


def test_overlap_is_found_among_many_written_arrays():
    @mg.jit(backend="numpy")
    def bump(rows):
        for row in rows:
            row += 1

    table = np.zeros((40, 3))
    bump([*table.T[:2, :20], *table[20:]])
    assert table.sum() == 100
    with pytest.raises(mg.TraceError, match="overlaps"):
        bump([*table[:39], table[:, 1]])


def test_a_negative_float_to_a_fractional_power_is_never_nan():
    root = mg.jit(lambda p: p**0.5)
    assert root(4.0) == 2
    with pytest.raises(mg.TraceError, match="complex"):
        root(-2.0)


def test_a_wrapper_with_its_own_arithmetic_is_refused():
    class Metres(np.lib.mixins.NDArrayOperatorsMixin):
        def __array__(self, dtype=None, copy=None):
            return np.ones(2)

        def __array_ufunc__(self, *args, **kwargs):
            return self

    with pytest.raises(mg.DTypeError, match="Metres would lose"):
        mg.jit(lambda a: a + a)(Metres())
