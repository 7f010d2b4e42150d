"""Names for arrays. The last axis is always time."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]
Phasors = NDArray[np.complex128]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]
Positions = Mapping[str, Indices]  # by control, one for each step
