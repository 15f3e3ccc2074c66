"""Kinds of fault that other frameworks have had, and traps in the libraries that we build on."""

import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import minigraph as mg
from tests.support import assert_all_identical, assert_identical, run_as_held, run_in

inf, nan = np.inf, np.nan
LOWEST = np.iinfo(np.int64).min


def f32(values):
    return np.array(values, np.float32)


def bf16(values):
    return f32(values).astype(mg.bfloat16)


def f16(values):
    return np.array(values, np.float16)


EXACT = {
    "log of a power is not rewritten": (lambda a, b: mg.log(a**b), [f32(0), f32(0)], f32(0)),
    "times zero is not rewritten": (lambda x: x * 0, [f32([inf, nan, 7])], f32([nan, nan, 0])),
    "no fused multiply-add": (lambda a, b, c, d: a * b - c * d, [f32([4097])] * 4, f32([0])),
    "a constant keeps its digits": (lambda x: x * (1 / 3), [f32([3])], f32([1])),
    "so does a double": (lambda x: x * (1 / 3), [np.array([3.0])], np.array([1.0])),
    "a remainder has Python's sign": (lambda x: x % 5, [np.array([-7])], np.array([3])),
    "a half mean is wide": (mg.mean, [f16([64] * 2048)], f16(64)),
    "a half sum is wide": (lambda x: x.sum(0), [f16(np.ones((3000, 2)))], f16([3000, 3000])),
    "a bfloat16 sum is wide": (mg.sum, [bf16(np.ones(3000))], bf16(3000)),
    "an empty product is written": (mg.matmul, [f32(np.ones((3, 0))), f32([])], f32([0, 0, 0])),
    "0-d operands compile": (lambda x: (x * 2).sum() + x.max(), [f32(2.5)], f32(7.5)),
    "strides are honoured": (lambda x: 3 * x[::-1], [f32([1, 2, 4])], f32([12, 6, 3])),
    "so are a feed's": (lambda x: 3 * x, [f32([1, 2, 4])[::-1]], f32([12, 6, 3])),
    "max keeps NaN": (mg.max, [f32([3, nan, 8])], f32(nan)),
    "sort keeps NaN": (mg.sort, [f32([4, nan, 1, 4, 0])], f32([0, 1, 4, 4, nan])),
    "log10 is exact at a power": (mg.log10, [f32([1000])], f32([3])),
    "a subnormal bfloat16 survives": (
        lambda x: x.astype("bfloat16"),
        [f32([1e-39])],
        bf16([1e-39]),
    ),
    "a subnormal half survives": (lambda x: x.astype("float16"), [np.array([6e-8])], f16([6e-8])),
    "shifting left by the width": (
        lambda x, n: x << n,
        [np.int32([-5]), np.int32([32])],
        np.int32([0]),
    ),
    "shifting right by the width": (
        lambda x, n: x >> n,
        [np.int32([-5, 5]), np.int32([32, 32])],
        np.int32([-1, 0]),
    ),
    "a power of 0.5 is a root": (lambda x: x**0.5, [f32([-inf, -0.0, 4])], f32([nan, -0.0, 2])),
}


@pytest.mark.parametrize("name", EXACT)
def test_exact_value(mode, name):
    function, operands, expected = EXACT[name]
    assert_identical(run_as_held(mode, function, *operands), expected)


def test_log_of_the_root_of_an_integer(mode):
    got = run_in(mode, lambda x: mg.log(mg.sqrt(x)), np.int32([4]))
    np.testing.assert_allclose(got, [np.log(2)], rtol=1e-15)


def test_a_complex_log1p_keeps_a_tiny_argument(mode):
    got = run_in(mode, lambda x: mg.log(x, shift=1), np.array([1e-18 + 0j]))
    np.testing.assert_allclose(got, [1e-18], rtol=1e-15)


def test_a_sum_down_the_columns_does_not_drift(mode):
    got = run_in(mode, lambda x: x.sum(0), np.full((10**6, 2), 0.1, np.float32))
    np.testing.assert_allclose(got, [1e5, 1e5], rtol=1e-6)


def test_zeros_of_either_sign_are_different_constants(mode):
    got = run_in(mode, lambda x: (1 / (x * 0.0), 1 / (x * -0.0)), f32([2]))
    assert_all_identical(got, [f32([inf]), f32([-inf])])


def test_equal_arguments_of_different_types_are_different_traces(mode):
    add = mg.add if mode == "eager" else mg.jit(lambda m, k: m + k, backend=mode)
    got = [add(np.array([True]), k) for k in (1, True, 1.0)]
    assert_all_identical(got, [np.array([2]), np.array([True]), np.array([2.0])])


def test_the_processor_does_not_trap(mode):
    x, y = np.array([LOWEST] * 2), np.array([-1, 0])
    got = run_in(mode, lambda x, y: (x % y, x // y, x % -1, x // -1, x // 0), x, y)
    assert [each.tolist() for each in got] == [[0, 0], [LOWEST, 0], [0, 0], [LOWEST] * 2, [0, 0]]


def test_a_negative_power_of_an_integer_is_refused(mode):
    with pytest.raises(ValueError, match="negative"):
        run_in(mode, mg.pow, np.array([2]), np.array([-1]))


@pytest.mark.parametrize("function", [lambda x: x * 1.0, lambda x: +x, lambda x: x.sum(())])
def test_a_result_does_not_alias_an_input(mode, function):
    x = f32([1, 2])
    y = run_as_held(mode, function, x)
    y += 5
    assert x.tolist() == [1, 2]


def test_fusion_does_not_repeat_costly_work():
    graph = mg.trace(lambda a, b: mg.sin(a)[:, None] * mg.cos(b), f32([0] * 500), f32([0] * 400))
    steps = [{node.op.name for node in step.nodes} for step in mg.Executor().plan(graph).steps]
    assert [step & {"sin", "cos"} for step in steps if "multiply" in step] == [set()]


def test_inference_and_kernel_agree_on_the_log_of_integers(backend):
    graph = mg.trace(mg.log, mg.Spec((2,), "int32"))
    [got] = mg.Executor(backend).run(graph, dict.fromkeys(graph.inputs, np.int32([1, 2])))
    assert graph.outputs["output"].dtype == got.dtype == np.float32


def test_a_feed_is_checked(backend):
    graph = mg.trace(lambda x: x + 1, mg.Spec((2, 3), "float32"))
    with pytest.raises(mg.FeedError):
        mg.Executor(backend).run(graph, {"x": f32([1, 2, 3, 4])})


def test_floating_point_events_are_quiet_on_every_thread(mode):
    x = np.zeros(1 << 21, np.float32)
    with np.errstate(all="raise"):
        assert np.isnan(run_in(mode, lambda x: x % x + x / x, x)).all()


def test_numpy_does_not_hide_a_trace_error():
    with pytest.raises(mg.TraceError):
        mg.trace(lambda x, store: store(0, x.sum()), f32([1, 2]), np.zeros(2).__setitem__)


def run_python(program, *args):
    """The output of a program that runs in a process of its own, and must exit cleanly."""
    done = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(program), *args],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_bfloat16_is_a_valid_name_before_it_is_loaded():
    program = """
        import sys, minigraph as mg
        print("ml_dtypes" in sys.modules, (mg.ones(2, dtype="bfloat16") * 2).dtype)
    """
    assert run_python(program) == ["False", "bfloat16"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_child_works_after_a_fork_even_while_another_thread_compiles():
    program = """
        import os, signal, threading
        os.environ["MINIGRAPH_NUM_THREADS"] = "3"
        import numpy as np, minigraph as mg
        from tests.support import MODES, run_in

        x = np.arange(1 << 20, dtype=np.float32)
        def right(mode, y):
            return np.array_equal(run_in(mode, lambda t: t // 3, y), y // 3)
        def compile_kernels():
            for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"):
                run_in("native", lambda t: t // t + t % t, np.ones(9, name))

        assert all(right(mode, x) for mode in MODES)
        (compiling := threading.Thread(target=compile_kernels)).start()
        for mode in MODES:
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(not (right(mode, x) and right("native", x[:99].astype(float))))
            print(os.waitpid(child, 0)[1])
        compiling.join()
    """
    assert run_python(program) == ["0", "0", "0"]


def test_a_long_chain_overflows_no_stack(backend):
    program = """
        import gc, sys, numpy as np, minigraph as mg
        with mg.Graph() as g:
            y = mg.input("x", (), mg.float32)
            for _ in range(100_000):
                y = y + 1
        print(*mg.Executor(sys.argv[1]).run(g, {"x": 0.0}, [y]))
        del g, y
        gc.collect()
    """
    assert run_python(program, backend) == ["100000.0"]


def test_the_gradient_of_a_product_does_not_divide_by_zero(mode):
    assert_identical(run_in(mode, mg.grad(mg.prod), f32([5, 0, 2])), f32([0, 10, 0]))


def test_a_long_chain_is_differentiated_and_freed(mode):
    program = """
        import gc, sys, threading, minigraph as mg

        def chain(y):
            for _ in range(int(sys.argv[2])):
                y = y + 1
            return y

        def eagerly():
            x = mg.zeros(()).requires_grad_()
            (y := chain(x)).backward()
            print(float(mg.stop_gradient(y)), float(x.grad))
            chain(x)  # freed without a backward pass

        def in_a_graph():
            with mg.Graph() as g:
                y = chain(x := mg.input("x", (), mg.float32))
                [slope] = mg.gradients(y, [x])
            print(*mg.Executor(sys.argv[1]).run(g, {"x": 0.0}, [y, slope]))

        # On a small stack, freeing by recursion would crash even at this length.
        threading.stack_size(256 * 1024)
        thread = threading.Thread(target=eagerly if sys.argv[1] == "eager" else in_a_graph)
        thread.start()
        thread.join()
        gc.collect()
    """
    assert run_python(program, mode, "5000") == ["5000.0", "1.0"]
