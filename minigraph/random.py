"""Seeded random draws."""

__all__: list[str] = []
