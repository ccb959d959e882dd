"""What is kept of each stream, and how items enter and leave it."""
