"""The backbone that chooses among screening's best moves, with their estimates in view."""
