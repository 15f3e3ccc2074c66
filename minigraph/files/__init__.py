"""The `.mgraph` format, which docs/files.md specifies, and pickles, which share its encoding."""
