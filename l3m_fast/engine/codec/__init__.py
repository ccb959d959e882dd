"""Pack parts of a stream as bytes, for the state file and for workers."""
