"""Indexing by integer arrays and masks."""

__all__: list[str] = []
