"""Plain NumPy on tensors: NumPy's functions, ufuncs and methods, written in our ops."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
