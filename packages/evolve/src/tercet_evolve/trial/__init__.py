"""A trial: one program, trained with one seed in the sandbox and scored from outside it."""
