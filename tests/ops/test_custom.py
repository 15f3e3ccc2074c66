import numpy as np
import pytest

import minigraph as mg
from tests.support import run_in


def register(name, kernel, **fields):
    defaults = {"infer_shape": lambda x, **_: x.shape, "infer_dtype": lambda x, **_: x.dtype}
    return mg.register_op(name, kernel=kernel, **defaults | fields)


def test_attributes_reach_every_callback(mode):
    repeat = register(
        "test_repeat",
        lambda x, times: np.tile(x, times),
        infer_shape=lambda x, times: (x.shape[0] * times,),
        attrs={"times": 2},
    )
    x = np.arange(2)
    assert run_in(mode, repeat, x).tolist() == [0, 1, 0, 1]
    assert run_in(mode, lambda t: repeat(t, times=1) + 1, x).tolist() == [1, 2]
    assert str(mg.trace(repeat, mg.Spec(("n",), int)).outputs["output"].shape) == "(2*n,)"


def test_several_outputs(mode):
    both = register(
        "test_modf",
        lambda x: np.modf(x),
        infer_shape=lambda x: [x.shape] * 2,
        infer_dtype=lambda x: [x.dtype] * 2,
    )
    assert [r.tolist() for r in run_in(mode, both, np.array([2.5]))] == [[0.5], [2.0]]


@pytest.mark.parametrize(
    ("kernel", "error"),
    [
        (lambda x: x[:1], mg.ShapeError),
        (lambda x: x[None], mg.ShapeError),
        (lambda x: (x, x), mg.ShapeError),
        (lambda x: x.astype(np.float32), mg.DTypeError),
        (lambda x: None, mg.DTypeError),
    ],
)
def test_a_kernel_that_breaks_its_inference_is_caught(mode, kernel, error):
    liar = register("test_liar", kernel)
    with pytest.raises(error, match=r"(?s)test_liar: the kernel.*test_custom\.py"):
        run_in(mode, lambda x: liar(x) + 1, np.zeros(40))


def test_a_kernel_shares_no_memory_with_its_caller(mode):
    table = np.ones(3)
    constant, scribble = (
        register("test_table", lambda x: table),
        register("test_scribble", lambda x: x.fill(0)),
    )
    assert run_in(mode, lambda x: constant(x).sinc_() + 5, np.zeros(3)).tolist() == [5, 5, 5]
    assert table.tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="read-only"):
        run_in(mode, scribble, table)


def test_bad_calls_fail_before_the_kernel(mode):
    op = register("test_picky", lambda x, k: pytest.fail("ran"), dtypes=["float32"], attrs={"k": 1})
    x = np.zeros(2, np.float32)
    with pytest.raises(mg.DTypeError, match="float32"):
        run_in(mode, op, x.astype(int))
    with pytest.raises(mg.AttrError, match="unknown attribute 'j'"):
        run_in(mode, lambda t: op(t, j=2), x)
    with pytest.raises(mg.AttrError, match="got 2"):
        run_in(mode, lambda t: op(t, t), x)


def test_registering_again_replaces_the_op_but_not_old_graphs():
    old = mg.trace(register("test_twice", lambda x: x + 1), np.zeros(1))
    new = mg.trace(register("test_twice", lambda x: x + 2), np.zeros(1))
    assert (old([0.0]).item(), new([0.0]).item()) == (1, 2)
    assert mg.get_op("test_twice") is new.nodes[0].op and "test_twice" in mg.list_ops()


def test_a_graph_keeps_the_attribute_that_it_was_given():
    op = register("test_weights", lambda x, w: x * w, attrs={"w": None})
    weights = [1.0, 2.0]
    graph = mg.trace(lambda x: op(x, w=weights), np.ones(2))
    weights[0] = 9
    assert graph(np.ones(2)).tolist() == [1, 2]


def test_bad_registrations():
    with pytest.raises(mg.AttrError, match="built-in"):
        register("sinc", np.sinc)
    with pytest.raises(mg.AttrError, match="kernel must be a function"):
        register("test_bad", 3)
    with pytest.raises(mg.DTypeError, match="not a supported"):
        register("test_bad", np.sinc, dtypes=["float128"])
    with pytest.raises(LookupError, match="did you mean 'sinc'"):
        mg.get_op("sincc")
