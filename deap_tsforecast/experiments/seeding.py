"""Seeding a task, so that it draws the same numbers in any process."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .._core.draws import seeded


@contextmanager
def seeded_task(seed: int) -> Iterator[None]:
    """Seed `random`, and NumPy's global generator for users' operators; restore both after."""
    with seeded(seed):
        state = np.random.get_state()
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            np.random.set_state(state)
