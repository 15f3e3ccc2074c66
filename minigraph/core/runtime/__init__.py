"""Running ops on NumPy kernels: the reference interpreter, threads and reused buffers."""
