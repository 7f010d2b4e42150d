"""A schedule as a script that plays it in plain OpenDSS, on the user's own file."""

from tercet_dispatch.opendss.protocol import quoted
from tercet_dispatch.spec.problem import Corner
from tercet_dispatch.verify import Operation
from tercet_dispatch.verify.playlist import Playlist

HEAD = """\
! Written by Tercet. Each Solve after a time is one step of the plan, just as it was confirmed.
! Devices are generators at constant power whose shapes are their set-points. Positive power is injected.
! Monitors that your file defines record each step.
Clear"""


def schedule_dss(operation: Operation) -> str:
    playlist = Playlist.of(operation.problem, operation.schedule, Corner())
    lines = [HEAD, f"Redirect {quoted(playlist.owned.path.as_posix())}", *playlist.setup()]
    for time, commands in zip(operation.problem.times, playlist.steps(), strict=True):
        lines += ["", f"! {time}", *commands, "Solve"]
    return "\n".join(lines) + "\n"
