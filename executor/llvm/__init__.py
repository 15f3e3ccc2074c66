"""Stage 6: code generation. `kernel` emits a loop nest, and `program` a tree of commands.

All of it writes LLVM IR as text. Only `compiler` touches llvmlite.
"""
