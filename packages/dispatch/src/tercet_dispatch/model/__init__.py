"""The optimisation model, written twice on purpose. Tests hold the two to the same optimum.

`distflow.py` is the one to read: a term at a time, for Ipopt. With the data that `compiler.py` writes, it is
a run's `model.py`. `vectorised.py`, `limits.py` and `goals.py` put the same equations into the arrays of
`program.py`, for Tercet's own, faster solver.
"""
