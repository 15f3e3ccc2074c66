"""What users drive: `Graph`, `trace`, `jit` and `grad`. This may import everything."""
