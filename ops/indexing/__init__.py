"""Indexing: by integers, slices, integer arrays and masks, to read and to write."""
