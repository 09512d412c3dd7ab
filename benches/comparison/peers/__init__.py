"""kernelflow's jobs as a Python programmer would write them, a file for each tool.

A series has a row for each record of one key. A scorer takes a series whose first WINDOW rows it has
already seen, and answers for each row after them. A peer makes a key's scorer from its first window.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Scorer = Callable[[Array], Array]
Peer = Callable[[Array], Scorer]


def without_state(scorer: Scorer) -> Peer:
    return lambda _: scorer
