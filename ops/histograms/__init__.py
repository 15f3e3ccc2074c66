"""Counting values in bins."""
