"""Rewriting a function's syntax tree, so that its loops and branches call our hooks."""
