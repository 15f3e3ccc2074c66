"""What users drive: `Graph`, `trace`, `jit` and the command line. This may import everything."""
