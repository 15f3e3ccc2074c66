"""Stage 5: the command IR, which `binding` produces and `llvm` compiles, and its memory model."""
