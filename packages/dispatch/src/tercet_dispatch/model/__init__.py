"""The optimisation model: `distflow.py` is the code, and the compiler writes its data."""
