"""Designers write programs. They never see the environment, and never act in it."""
