"""From a graph to its results. `executor.py` is the way in, and the folders are the pipeline:

1. `passes`: rewrite the graph into a simpler one.
2. `loops`: fuse its nodes into loop nests, and tile them.
3. `schedule`: order the nests and the other nodes as steps.
4. `binding`, with `routines`: give each value memory, and turn each step into commands.
5. `commands`: the imperative IR that binding produces.
6. `llvm`: turn the commands and their kernels into machine code.
7. `runtime`: drive the stages above, cache what they make, and call it.

The `numpy` backend goes from `passes` and `schedule` straight to `runtime`.
"""
