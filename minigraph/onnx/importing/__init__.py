"""ONNX import.

`reading` turns a file into plain records, and `converting` walks them and calls the function that
`table` holds for each operator. `folding` follows what those record, and works out the values of
shape arithmetic as symbolic sizes. Most other files are each a family of operators.
"""
