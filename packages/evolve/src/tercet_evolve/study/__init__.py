"""Search methods side by side, at equal budgets."""
