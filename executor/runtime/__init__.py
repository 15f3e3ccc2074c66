"""Stage 7: programs, which drive the earlier stages and run the result, natively or on NumPy."""
