"""Signals as data, and how records become the arrays that they read."""
