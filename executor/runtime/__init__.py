"""Running a program: the native runner and its threads, and the interpreter of NumPy kernels."""
