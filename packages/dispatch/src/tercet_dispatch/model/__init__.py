"""Devices, rules, an objective and a formulation of the network, put together as one program.

The program is held as arrays, for Tercet's own solver. It also keeps the statements that built it, which
are printed as a run's `model.py`, for Ipopt, and as the frame that the agents complete.
"""
