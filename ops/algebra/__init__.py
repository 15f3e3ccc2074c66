"""Linear algebra, contractions and Fourier transforms."""

__all__: list[str] = []
