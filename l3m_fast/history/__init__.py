"""The streams that a clusterer remembers. This is the only package that imports the engine."""
