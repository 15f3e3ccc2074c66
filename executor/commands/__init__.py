"""The command IR: the tree that one native program is made from, and its memory."""
