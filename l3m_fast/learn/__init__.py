"""Learn a model from labelled streams."""
