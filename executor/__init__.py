"""From a graph to its results: passes, fusion into loops, LLVM, and the scheduler."""
