"""Names for arrays. The last axis is always time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.floating[Any]]
Phasors = NDArray[np.complexfloating[Any, Any]]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]
Positions = Mapping[str, Indices]  # by control, one for each step
