"""Graphs as text, DOT, pictures and networkx. This knows only the core."""
