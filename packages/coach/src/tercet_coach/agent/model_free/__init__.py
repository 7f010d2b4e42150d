"""The backbone that sees only the observation, and chooses from a set of moves that a tutor can add to."""
