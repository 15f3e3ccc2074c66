"""Python's loops and branches as regions."""
