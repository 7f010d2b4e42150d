"""The outer loop: evolution over programs, with successive halving against noise."""
