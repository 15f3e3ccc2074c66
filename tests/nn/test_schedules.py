"""Schedules against their closed forms, and clipping of gradients, eagerly and compiled."""

import math

import numpy as np
import pytest

import minigraph as mg
from minigraph import nn, optim
from minigraph.nn.utils import clip_grad_norm_
from minigraph.optim.lr_scheduler import CosineAnnealingLR, StepLR

SCHEDULES = {
    "step": (lambda o, **more: StepLR(o, 3, 0.5, **more), lambda lr, n: lr * 0.5 ** (n // 3)),
    "cosine": (
        lambda o, **more: CosineAnnealingLR(o, 4, 0.1, **more),
        lambda lr, n: 0.1 + (lr - 0.1) * (1 + math.cos(math.pi * n / 4)) / 2,
    ),
}
each_way = pytest.mark.parametrize(
    "wrap", [lambda step: step, mg.jit, mg.trace], ids=["eager", "jit", "graph"]
)


def optimiser():
    first, second = (nn.Parameter(np.zeros(())) for _ in range(2))
    return optim.SGD([{"params": [first]}, {"params": [second], "lr": 2}], lr=1), first


@each_way
@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_inside_a_step(name, wrap):
    (make, rate), (optimizer, weight) = SCHEDULES[name], optimiser()
    schedule = make(optimizer)

    def step():
        optimizer.zero_grad()
        (-weight).backward()
        optimizer.step()
        schedule.step()
        return weight + 0

    run = wrap(step)
    for n in range(1, 14):
        assert run().item() == pytest.approx(sum(rate(1, k) for k in range(n)))
        assert schedule.get_last_lr() == pytest.approx([rate(1, n), rate(2, n)])
        assert schedule.last_epoch == n


@pytest.mark.parametrize("name", SCHEDULES)
def test_resuming_in_a_compiled_step(name):
    (make, rate), (old, _), (new, _) = SCHEDULES[name], optimiser(), optimiser()
    first, second = make(old), make(new)
    step = mg.jit(lambda: second.step())
    step()
    for _ in range(4):
        first.step()
    new.load_state_dict(old.state_dict())
    second.load_state_dict(first.state_dict())
    step()
    assert second.get_last_lr() == pytest.approx([rate(1, 5), rate(2, 5)])
    third = make(old, last_epoch=3)
    third.step()
    assert third.get_last_lr() == pytest.approx([rate(1, 5), rate(2, 5)])


def test_jit_sees_a_changed_setting():
    schedule = StepLR(optimiser()[0], 1, 0.5)
    step = mg.jit(lambda: schedule.step())
    step()
    schedule.gamma = 0.25
    step()
    assert schedule.get_last_lr() == [0.125, 0.25]


@each_way
@pytest.mark.parametrize(("order", "norm"), [(2, 13), (1, 19), (math.inf, 12)])
def test_clipping(wrap, order, norm):
    a, b, unused = (nn.Parameter(np.zeros(n)) for n in (2, 1, 3))
    clip = wrap(lambda: clip_grad_norm_(iter([a, b, unused]), 2.0, order))
    for scale, factor in [(1, 2 / (norm + 1e-6)), (0.01, 1)]:
        a.grad, b.grad = scale * np.array([3.0, -4]), scale * np.array([-12.0])
        assert clip().item() == pytest.approx(scale * norm)
        np.testing.assert_allclose([*a.grad, *b.grad], np.array([3, -4, -12]) * scale * factor)
        assert unused.grad is None


@each_way
def test_a_norm_that_is_not_finite(wrap):
    weight = nn.Parameter(np.zeros(2))
    weight.grad = np.array([1, np.inf])
    with pytest.raises(mg.Error, match="not finite"):
        wrap(lambda: clip_grad_norm_(weight, 1, error_if_nonfinite=True))()
    assert weight.grad.tolist() == [1, np.inf]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda o: StepLR(o, 0), "step_size must be at least 1"),
        (lambda o: StepLR(nn.ReLU(), 1), "expected an optimiser"),
        (lambda o: StepLR(o, 1, last_epoch=2), "initial_lr"),
        (lambda o: CosineAnnealingLR(o, 2, -1), "eta_min must be 0 or more"),
        (lambda o: StepLR(o, 1).load_state_dict(CosineAnnealingLR(o, 2).state_dict()), "step_size"),
        (lambda o: clip_grad_norm_(nn.Linear(1, 1), 1), r"model.parameters\(\)"),
        (lambda o: clip_grad_norm_([], -1), "max_norm"),
        (lambda o: clip_grad_norm_([], 1, 0), "norm_type"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(mg.Error, match=words):
        call(optimiser()[0])
