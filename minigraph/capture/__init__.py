"""Running Python so that a trace sees it: its loops, its branches and what it reads outside."""
