"""The commands that belong to no one system, and the parsers that every system builds its own from."""
