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


def verdict(operator: str, evidence: Evidence) -> str:
    """What a search came to, by the winner's operator and its fresh seeds."""
    if operator == "manual":
        return "nothing beat the baseline"
    size = f" ({evidence.ratio.value:.2f} ×)" if evidence.ratio else ""
    return {
        "better": f"the winner beats the baseline{size}",
        "worse": f"the search's pick is worse than the baseline{size}",
        "no clear difference": f"no clear gain over the baseline{size}",
        "too few seeds to say": f"too few seeds to judge the search's pick{size}",
        "not compared": "the search's pick was not compared with the baseline",
    }[evidence.verdict]
