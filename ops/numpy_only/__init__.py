"""Ops that only NumPy's own functions need."""

__all__: list[str] = []
