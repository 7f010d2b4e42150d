"""Gymnasium environments: checked at the door, then stepped side by side."""
