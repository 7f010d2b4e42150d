"""What slopes leave out, weighed by what each quantity is worth, as in sequential quadratic programming."""

from collections.abc import Sequence

import numpy as np

from tercet_dispatch.arrays import Series
from tercet_dispatch.model.linearised import DEVIATION, Defined, Slopes

Worth = Sequence[tuple[Defined, Series]]


def curvature(slopes: Slopes, worth: Worth) -> Series:
    """By step, input and input. A negative worth counts by its size, so that the result is convex."""
    assert slopes.loss_curvature is not None
    lost = sum(weights for each, weights in worth if each.name in ("import_kw", "loss_kw"))
    total = np.abs(lost)[:, None, None] * slopes.loss_curvature
    for (name, rows, steps, *_), weights in worth:
        if name == DEVIATION:
            voltage, rising, _ = slopes.tangents["voltage"]
            total += abs(weights)[:, None, None] * 2 * (rising @ rising.swapaxes(1, 2)).real / voltage.size
        elif np.iscomplexobj((tangent := slopes.tangents[name]).slopes):
            # A phasor x that turns by t grows by t² / 2|x|.
            turning, size = tangent.slopes[steps, :, rows].imag, tangent.values[rows, steps]
            weighed = turning * (abs(weights) / size.clip(size.max() / 100 + 1e-9))[:, None]
            for t in np.unique(steps):
                total[t] += weighed[steps == t].T @ turning[steps == t]
    return np.asarray(total)
