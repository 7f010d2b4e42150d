"""Proximal policy optimisation (Schulman and others, 2017, arXiv 1707.06347)."""
