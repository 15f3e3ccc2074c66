"""Graphs as text, DOT, pictures and networkx. It imports only the core."""
