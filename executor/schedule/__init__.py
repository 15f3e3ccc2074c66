"""Stage 3: orders a block's nests and nodes as steps, and finds what may run in parallel."""
