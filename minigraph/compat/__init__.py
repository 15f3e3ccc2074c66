"""Plain NumPy on tensors: NumPy's functions, ufuncs and methods, written in our ops."""
