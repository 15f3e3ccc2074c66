"""Module paths that pickles and example code of earlier releases name, and that are gone."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each former path, under `minigraph`, with the modules that now have its names.
_MOVED = {
    **{f"core.{n}": [f"core.graph.{n}"] for n in ("dtypes", "registry", "scalar", "sizes", "spec")},
    "core.errors": ["core.base.errors"],
    "core.profiles": ["core.graph.profiles"],
    "core.tensor": ["core.tensors.tensor"],
    "files.storage": ["front.graph"],
    "front.jit_pickling": ["front.jit"],
    "front.parameter": ["core.gradients.parameter"],
    "ops.algebra": [],
    **{f"ops.algebra.{n}": [f"ops.linalg.{n}"] for n in ("inverses", "norms", "products")},
    "ops.algebra.einstein": ["ops.linalg.einsum"],
    "ops.algebra.fourier": ["ops.signals.fourier"],
    "ops.algebra.lapack": ["ops.linalg.lapack", "ops.linalg.determinants"],
    "ops.algebra.spectral": ["ops.linalg.eigenvalues", "ops.linalg.singular_values"],
    "ops.control.debugging": ["ops.gradient_markers"],
    "ops.control.draws": ["ops.random.draws"],
    "ops.control.loops": ["ops.control.while_loops"],
    "ops.control.stopping": ["ops.gradient_markers"],
    "ops.matmul": ["ops.linalg.matmul"],
    "ops.statistics": [],
    "ops.statistics.exponential_sums": ["ops.maths.exponential_sums"],
    "ops.statistics.reducing": ["ops.reductions.extremes", "ops.reductions.products"],
    "ops.statistics.running": ["ops.reductions.cumulative"],
    "ops.statistics.searching": ["ops.sorting.searching"],
    "ops.statistics.sets": ["ops.sorting.sets"],
    "ops.statistics.sorting": ["ops.sorting.sorts"],
    "ops.statistics.spread": ["ops.reductions.variance"],
}


class MovedModules:
    """An import finder and loader. It comes last, so it only sees what no file provides."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        is_ours = name.startswith("minigraph.") and name.removeprefix("minigraph.") in _MOVED
        return ModuleSpec(name, self, is_package=True) if is_ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for home in _MOVED[module.__name__.removeprefix("minigraph.")]:
            names = vars(importlib.import_module(f"minigraph.{home}"))
            vars(module).update({n: value for n, value in names.items() if not n.startswith("__")})


sys.meta_path.append(MovedModules())
