"""A request as tokens: its amounts, times, names and words, and the clauses that they make."""
