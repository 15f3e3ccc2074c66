"""The special functions of statistics, which NumPy lacks."""
