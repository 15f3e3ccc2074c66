"""The tracer of Python: it captures a function's loops, branches and accesses to outside state."""
