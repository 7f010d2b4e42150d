"""Figures in words."""

from tercet_evolve.evidence import Estimate, Evidence


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def interval(estimate: Estimate | None, digits: int | None = None) -> str:
    if estimate is None:
        return "–"
    parts = (estimate.value, estimate.low, estimate.high)
    return "{} [{}, {}]".format(*(number(part) if digits is None else f"{part:.{digits}f}" for part in parts))


def standing(name: str, evidence: Evidence) -> str:
    """A winner beside the manual design, in a few words."""
    figure = (
        f"{evidence.ratio.value:.2f} × the manual design"
        if evidence.ratio
        else f"return {interval(evidence.iqm)}"
    )
    return f"{name}, {figure} ({evidence.verdict})" if evidence.iqm else f"{name} ({evidence.verdict})"
