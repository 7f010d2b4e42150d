"""Prompts as template files, and the two that the client itself needs."""
