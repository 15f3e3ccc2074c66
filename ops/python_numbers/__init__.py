"""Traced Python numbers, which follow Python and not NumPy: they raise, and never wrap round."""
