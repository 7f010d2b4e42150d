"""Train dispatch's tuned reader: `PYTHONPATH=tools python -m reader`."""
