"""A user's module in plain NumPy, wherever it stands among the library's."""

import numpy as np
import pytest

import minigraph as mg
from minigraph import nn, optim
from tests.support import assert_identical

X = np.array([1.0, 2.0, 3.0])


class Products(nn.Module):
    def __init__(self):
        super().__init__()
        self.w, self.table = nn.Parameter([2.0, 3.0]), np.array([1.0, 10.0])

    def pairs(self, x):
        out = np.zeros(2)
        for i in range(2):
            out[i] = x[i] * x[i + 1]
        return out

    def forward(self, x):
        return np.sum(self.pairs(x) * self.w) * self.table[np.argmax(x[:2])]


class Outer(nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = [nn.ModuleList([Products()])]

    def forward(self, x):
        return np.array([part(x) for part in self.parts[0]]).sum()


@pytest.fixture(params=[Products, Outer, lambda: nn.Sequential(nn.ReLU(), Products())])
def model(request):
    return request.param()


def test_jit_and_grad(model):
    assert mg.jit(model)(X) == mg.jit(lambda model, x: model(x))(model, X) == 220
    for gradient in (mg.grad(model), mg.jit(mg.grad(lambda x: model(x)))):
        assert_identical(gradient(X), np.array([40.0, 110, 60]))


def test_a_compiled_step(model):
    optimizer = optim.SGD(model.parameters(), 0.5)

    @mg.jit
    def step(x):
        model.train().zero_grad()
        model(x).backward()
        optimizer.step()

    step(X)
    step(X)
    assert next(model.parameters()).tolist() == [-18, -57]
