"""Matrix products and linear algebra. `minigraph.linalg` publishes most of it."""
