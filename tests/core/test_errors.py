import inspect

import numpy as np
import pytest

import minigraph as mg


def test_an_error_names_the_op_the_operands_and_the_line():
    with mg.Graph(), pytest.raises(mg.ShapeError) as caught:
        x, line = mg.input("x", ("batch", 3), mg.float32), inspect.currentframe().f_lineno + 1
        x + np.zeros(4)
    assert str(caught.value).splitlines() == [
        "add: axis -1 has sizes 3 and 4; to broadcast, they must be equal or one be 1",
        "  x1: 'x', shape (batch, 3), dtype float32",
        "  x2: shape (4,), dtype float64",
        f"  at {__file__}:{line}: x + np.zeros(4)",
    ]


@pytest.mark.parametrize(
    ("call", "kinds"),
    [
        (lambda x: mg.add(x), (mg.AttrError, TypeError)),
        (lambda x: mg.sum(x, 0), (mg.AttrError, TypeError)),
        (lambda x: mg.sum(x, axes=0), (mg.AttrError, TypeError)),
        (lambda x: mg.sum(x, axis=2), (mg.AttrError, IndexError, np.exceptions.AxisError)),
        (lambda x: x + "one", (mg.DTypeError, TypeError)),
        (lambda x: mg.sin(None), (mg.DTypeError,)),
        (lambda x: mg.sin([[1], [2, 3]]), (mg.ShapeError, ValueError)),
        (lambda x: x[2], (mg.Error, IndexError)),
        (lambda x: mg.Tensor(x), (mg.Error, TypeError)),
    ],
)
def test_errors_are_ours_and_of_the_usual_family(call, kinds):
    for run in (call, lambda x: mg.trace(call, x)):
        with pytest.raises(mg.Error, match=r"test_errors\.py") as caught:
            run(mg.zeros(2))
        assert all(isinstance(caught.value, kind) for kind in kinds)
        assert str(caught.value).count("\n  at ") == 1


@pytest.mark.parametrize("use", [bool, float, int, lambda x: x.numpy(), lambda x: x.item()])
def test_python_cannot_have_a_traced_value(use):
    with pytest.raises(mg.TraceError, match=r"mg\.where"):
        mg.trace(use, mg.Spec((), mg.float32))


def test_a_tensor_stays_in_its_graph():
    with mg.Graph():
        first = mg.input("x", ("n",), mg.float32)
        with mg.Graph(), pytest.raises(mg.TraceError, match="another graph"):
            first + 1
    with pytest.raises(mg.TraceError, match="finished"):
        first + 1
    with pytest.raises(mg.TraceError, match="finished"):
        first[...] = 1
    with mg.Graph():
        with pytest.raises(mg.TraceError, match="finished"):
            mg.output("y", first)
        with pytest.raises(mg.TraceError, match="another graph"):
            mg.zeros(first.shape)


def test_profiles_nest_and_end():
    x = mg.zeros(2, dtype=mg.float64)
    with mg.dtype_profile({"add": ["float32"]}):
        with pytest.raises(mg.DTypeError, match="profile"):
            x + 1
        with mg.dtype_profile("default"):
            assert (x + 1).dtype == mg.float64
    assert (x + 1).dtype == mg.float64
    for bad in ("lax", {"no_such_op": []}, 3):
        with pytest.raises(mg.AttrError):
            mg.dtype_profile(bad)


@pytest.mark.parametrize("call", [lambda x: x.argsort(bogus=1), lambda x: x.sum(bogus=1)])
def test_a_method_refuses_an_unknown_keyword_as_a_function_does(call):
    for run in (call, lambda x: mg.trace(call, x)):
        with pytest.raises(
            mg.AttrError, match=r"^np\.[a-z.]+: got an unexpected keyword"
        ) as caught:
            run(mg.zeros(2))
        assert isinstance(caught.value, TypeError)
