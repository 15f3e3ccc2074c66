"""ONNX import.

`reading` turns a file into plain records, and `converting` walks them and calls the function that
`rules` holds for each operator. `folding` propagates constants through the nodes that those
record, and turns shape arithmetic into symbolic sizes. Most other files are families of operators.
"""
