"""Random draws: minigraph's own, and those from NumPy's generators."""
