"""The entry points: `Graph`, `trace`, `jit` and `grad`, and `Tensor`'s operators and methods."""
