"""From a loop nest to machine code. Only `compiler` touches llvmlite."""
