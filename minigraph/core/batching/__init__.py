"""Running a block on a whole batch at once."""
