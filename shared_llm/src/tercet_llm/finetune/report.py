"""Before and after, as a page and as text."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tercet_core import RunFolder
from tercet_core.config import flag
from tercet_core.report import chart, render_page
from tercet_core.summary import Summary, Table
from tercet_llm.client.adapter import AdapterCard, read_card
from tercet_llm.finetune.examples import Example

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ADAPTER = "adapter"  # in the run's folder
CURVE = "Loss at each step"


def headline(card: AdapterCard) -> str:
    if card.before and card.after:
        return f"held-out loss {card.before.loss:.3f} to {card.after.loss:.3f}"
    return f"training loss {card.losses[0]:.3f} to {card.losses[-1]:.3f}, with nothing held out"


def summary(folder: RunFolder) -> Summary:
    card = read_card(adapter := folder.path / ADAPTER)
    lines = [f"Trained {card.started_from} on {card.trained_on} examples, in {len(card.losses)} steps."]
    if card.too_long:
        lines.append(f"Left out as too long: {card.too_long}.")
    rows = _rows(card)
    scores = [(f"On {card.held_out} held out", "before", "after"), *rows]
    use = f"Use it with: --model local/{adapter}"
    parts: list[str | Table] = ["\n".join(lines), scores if rows else f"{headline(card).capitalize()}.", use]
    return Summary(folder.path, parts, lambda: {CURVE: _curve(card)})


def page(card: AdapterCard, examples: Sequence[Example], adapter: Path) -> str:
    return render_page(
        Path(__file__).with_name("report.html"),
        card=card,
        adapter=adapter,
        rows=_rows(card),
        curve=_curve(card),
        sources=Counter(example.source or "not stated" for example in examples).most_common(),
        settings=[(flag(name), value) for name, value in card.options.items() if value is not None],
    )


def _curve(card: AdapterCard) -> str:
    def draw(axes: "Axes") -> None:
        steps = len(card.losses)
        axes.plot(range(1, steps + 1), card.losses, marker="." if steps < 40 else "", label="training batch")
        if card.before and card.after:
            axes.plot([0, steps], [card.before.loss, card.after.loss], "o", label="held out", clip_on=False)
        axes.set(xlabel="step", ylabel="loss per reply token", ylim=(0, None))
        axes.locator_params(axis="x", integer=True)
        axes.legend()

    return chart(draw, CURVE)


def _rows(card: AdapterCard) -> list[tuple[str, str, str]]:
    if not (card.before and card.after):
        return []
    before, after = card.before, card.after
    return [
        ("loss per reply token", f"{before.loss:.3f}", f"{after.loss:.3f}"),
        ("tokens predicted right", f"{before.token_accuracy:.1%}", f"{after.token_accuracy:.1%}"),
        ("replies right word for word", f"{before.exact_replies:.1%}", f"{after.exact_replies:.1%}"),
    ]
