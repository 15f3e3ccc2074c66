"""Functions that rearrange, repeat and pad elements."""

__all__: list[str] = []
