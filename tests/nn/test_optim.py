import copy
import gc
import pickle
import sys
import tracemalloc

import numpy as np
import pytest

import minigraph as mg
from minigraph import nn, optim
from tests.support import assert_identical

START = np.array([1.0, -2.0, 3.0])
BATCHES = np.random.default_rng(0).normal(size=(6, 3))


def as_graph(step):
    with mg.Graph() as graph:
        mg.output("loss", step(mg.input("x", ("n",), float)))
    return graph


@pytest.fixture(params=[lambda step: step, mg.jit, as_graph], ids=["eager", "jit", "graph"])
def wrap(request):
    return request.param


def make_step(w, optimizer):
    def step(x):
        optimizer.zero_grad()
        loss = (w * w * x).sum()
        loss.backward()
        optimizer.step()
        return loss

    return step


def sgd(w, g, kept, lr, momentum=0, weight_decay=0, nesterov=False):
    g = g + weight_decay * w
    kept["v"] = momentum * kept["v"] + g if kept else g
    return w - lr * (g + momentum * kept["v"] if nesterov else kept["v"])


def adam(w, g, kept, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0):
    history = kept.setdefault("gradients", [])
    history.insert(0, g + weight_decay * w)
    first, second = (beta ** np.arange(len(history)) for beta in betas)
    squares = np.average(np.square(history), 0, second)
    return w - lr * np.average(history, 0, first) / (np.sqrt(squares) + eps)


def adamw(w, g, kept, lr):
    return adam(w * (1 - lr * 0.01), g, kept, lr)


@pytest.mark.parametrize(
    ("kind", "reference", "options"),
    [
        (optim.SGD, sgd, {}),
        (optim.SGD, sgd, {"momentum": 0.9, "weight_decay": 0.1}),
        (optim.SGD, sgd, {"momentum": 0.5, "nesterov": True}),
        (optim.Adam, adam, {"betas": (0.8, 0.9), "eps": 0.01, "weight_decay": 0.1}),
        (optim.AdamW, adamw, {}),
    ],
)
def test_steps_with_a_changing_rate(wrap, kind, reference, options):
    w, unused = mg.Parameter(START), mg.Parameter(START)
    optimizer = kind([w, unused], **options)
    step, expected, kept = wrap(make_step(w, optimizer)), START, {}
    for count, x in enumerate(BATCHES, 1):
        optimizer.param_groups[0]["lr"] = 0.1 / count
        step(x)
        expected = reference(expected, 2 * expected * x, kept, 0.1 / count, **options)
    np.testing.assert_allclose(w.numpy(), expected, rtol=1e-12)
    assert_identical(unused, START)


def test_only_switching_a_setting_on_or_off_traces_again():
    w = mg.Parameter(START)
    optimizer = optim.SGD([w], 0.25)
    step, ones = mg.jit(make_step(w, optimizer)), np.ones(3)
    graph = step.graph(ones)
    optimizer.param_groups[0]["lr"] /= 2
    assert step.graph(ones) is graph
    optimizer.param_groups[0]["momentum"] = 0.5
    step(ones)
    step(ones)
    assert_identical(w, START * (1 - 0.25 - 0.125 - 0.1875))


def test_a_rate_that_the_step_sets():
    w = mg.Parameter(START)
    optimizer = optim.SGD([w])

    @mg.jit
    def step(x, rate):
        optimizer.param_groups[0]["lr"] = rate
        make_step(w, optimizer)(x)

    for rate in (0.25, 0.125):
        step(np.ones(3), rate)
    assert_identical(w, START * 0.5 * 0.75)
    assert optimizer.param_groups[0]["lr"] == 0.125
    assert step.graph(START, 0.5) is step.graph(START, 0.1)


@pytest.mark.parametrize("wrap", [lambda f: f, mg.jit], ids=["eager", "jit"])
def test_groups_and_gradients_that_come_and_go(wrap):
    a, b = mg.Parameter(START), mg.Parameter(START).requires_grad_(False)
    optimizer = optim.AdamW(
        [{"params": a}, {"params": [b], "lr": 0.25}], 0.5, eps=0, weight_decay=1
    )
    step = wrap(optimizer.step)
    step()
    for parameter in (a, b):
        optimizer.zero_grad()
        parameter.requires_grad_().sum().backward()
        step()
    np.testing.assert_allclose([a.numpy(), b.numpy()], [START / 2 - 0.5, START * 0.75 - 0.25])
    assert a.grad is None


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_narrow_parameters(wrap, dtype):
    w = mg.Parameter(mg.astype(START, dtype))
    wrap(make_step(w, optim.Adam([w], 0.5)))(np.array([1e-3, 0, 1]))
    np.testing.assert_allclose(mg.astype(w, float).numpy(), [0.5, -2, 2.5], 1e-5)


def test_resuming(wrap):
    w, other = mg.Parameter(START), mg.Parameter(START)
    optimizer, resumed = optim.Adam([w], 0.1, (0.5, 0.6)), optim.Adam([other])
    step, resumed_step = make_step(w, optimizer), wrap(make_step(other, resumed))
    step(BATCHES[0])
    resumed_step(BATCHES[3])
    other[...] = w
    resumed.load_state_dict(pickle.loads(pickle.dumps(optimizer.state_dict())))
    twin, copied = copy.deepcopy((w, optimizer))
    for each in (step, resumed_step, wrap(make_step(twin, copied))):
        each(BATCHES[1])
    np.testing.assert_allclose([other.numpy(), twin.numpy()], [w.numpy()] * 2, 1e-14)


def test_bad_input():
    w = mg.Parameter(START)
    optimizer, shorter = optim.Adam([w]), optim.Adam([mg.Parameter([1.0])], 5)
    for call, words in [
        (lambda: optim.SGD([]), "empty"),
        (lambda: optim.SGD(w), "model.parameters"),
        (lambda: optim.SGD([START]), "expected a Parameter"),
        (lambda: optim.SGD([w, w]), "twice"),
        (lambda: optim.SGD([w], -1), "lr must be 0 or more"),
        (lambda: optim.SGD([w], nesterov=True), "momentum"),
        (lambda: optim.Adam([w], betas=(0.9, 1)), "below 1"),
        (lambda: optimizer.param_groups[0].update(lr=np.nan), "finite"),
        (lambda: optimizer.load_state_dict(optim.SGD([w]).state_dict()), "another optimiser"),
        (lambda: optimizer.load_state_dict(shorter.state_dict()), "exp_avg of state 0 has shape"),
    ]:
        with pytest.raises(mg.Error, match=words):
            call()
    assert optimizer.param_groups[0]["lr"] == 1e-3


def test_a_failed_step_changes_nothing():
    model = nn.Linear(3, 2)
    optimizer, before = optim.Adam(model.parameters()), model.state_dict()

    @mg.jit
    def step(labels):
        nn.functional.cross_entropy(model(BATCHES[:2]), labels).backward()
        optimizer.step()

    with pytest.raises(IndexError):
        step(np.array([0, 2]))
    assert_identical(model.weight, before["weight"])
    assert optimizer.state_dict()["state"][0]["step"] == 0


def test_steps_leave_nothing_behind(wrap):
    w, x = mg.Parameter(START), np.ones(3)
    step = wrap(make_step(w, optim.Adam([w])))

    def held_after(steps):
        for _ in range(steps):
            step(x)
        gc.collect()
        # Python keeps a bounded number of the attribute names that were looked up.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0]

    step(x)
    tracemalloc.start()
    try:
        early, late = held_after(20), held_after(100)
    finally:
        tracemalloc.stop()
    assert late - early < 100 * 40  # less than one small object for each step
