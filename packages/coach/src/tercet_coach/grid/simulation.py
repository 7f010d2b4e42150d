"""What a move earns, in the environment or in a simulation."""

from dataclasses import dataclass

from grid2op.Observation import BaseObservation

from tercet_coach.grid.moves import Move

BLACKOUT = -3.0
WORST_OVERLOAD = -1.0


@dataclass(frozen=True)
class MoveResult:
    move: Move
    after: BaseObservation | None  # None for a blackout, or a power flow that diverges

    @property
    def loading(self) -> float:
        return float("inf") if self.after is None else float(self.after.rho.max())

    def reward(self, danger: float) -> float:
        """The margin left on the most loaded line, so it is negative just when the grid stays in danger."""
        return BLACKOUT if self.after is None else max(danger - self.loading, WORST_OVERLOAD)


def simulate(obs: BaseObservation, move: Move) -> MoveResult:
    """One AC power flow on the next step's forecast, from the observation's own state, however old."""
    after, _, is_over, info = obs.simulate(move.action(obs.action_helper))
    return MoveResult(move, None if is_over and info["exception"] else after)
