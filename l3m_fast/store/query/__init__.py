"""Questions to a state file, which another process may be writing."""
