"""The loop IR: fusing nodes into loop nests, and fitting a nest to the arrays of one run."""
