"""Elementwise maths functions."""
