"""Store vectors, with small copies that rule out most of them cheaply."""
