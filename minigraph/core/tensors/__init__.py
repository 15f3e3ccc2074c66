"""`Tensor`, and what happens when an op is called on one: dispatch, writes and the tape."""
