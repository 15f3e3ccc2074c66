"""Functions that rearrange, repeat and pad elements, and those that describe dtypes."""
