"""The OpenDSS engine, in a confined process. Only `session` and `protocol` are imported outside it."""
