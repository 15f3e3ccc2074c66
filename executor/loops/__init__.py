"""Stage 2: the loop IR. Fuses nodes into loop nests, and tiles a nest for its arrays' strides."""
