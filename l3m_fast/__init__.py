"""One-pass clustering of document and vector streams."""
