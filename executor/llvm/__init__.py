"""From loop nests and commands to machine code. Only `compiler` touches llvmlite."""
