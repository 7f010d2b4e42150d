"""Why a schedule is as it is: what a unit's power is worth, the limits that bind, and what each costs."""

from tercet_dispatch.reasons.answers import Answer
from tercet_dispatch.reasons.asking import answer

__all__ = ["Answer", "answer"]
