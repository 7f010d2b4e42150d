"""Programs: the Python files that a search evolves."""
