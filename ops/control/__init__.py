"""Control flow, callbacks and random draws."""

__all__: list[str] = []
