"""Score an arrival's links to earlier items, and find the best ones."""
