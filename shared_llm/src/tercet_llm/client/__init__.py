"""The client, its three back ends, and what a call passes through on its way to one."""
