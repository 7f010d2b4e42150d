"""Drills: outages that are tried on a copy of the environment, to learn what follows from them."""
