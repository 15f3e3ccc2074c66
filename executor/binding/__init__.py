"""Stage 4: lowers a schedule to commands, and gives each value memory. Start at `program`."""
