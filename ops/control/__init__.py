"""Control flow and callbacks."""
