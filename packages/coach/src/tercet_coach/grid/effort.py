"""What an agent spent on its decisions."""

from dataclasses import dataclass


@dataclass
class Effort:
    decisions: int = 0
    simulations: int = 0
    screened: int = 0
    seconds: float = 0.0  # on decisions
