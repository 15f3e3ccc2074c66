"""From steps to one tree of commands, with a place in memory for each value."""
