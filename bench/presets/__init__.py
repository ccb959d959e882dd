"""Recipes for the shipped models: each module's `build(data)` trains one."""
