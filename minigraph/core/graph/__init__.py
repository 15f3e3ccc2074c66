"""The graph and what describes it: dtypes, symbolic sizes, op records, nodes and blocks."""
