"""Convolutions and pools over `(batch, channels, *spatial)`."""
