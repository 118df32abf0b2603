"""The outputs of the trees that were scored last, for selection that wants them too."""

import numpy as np

from ..._core.arrays import Floats, Ints
from . import machine
from .forest import Forest
from .language import Symbols


class KeptOutputs:
    """Runs trees on all of `X`, except those whose outputs it was last given."""

    def __init__(self, symbols: Symbols, X: Floats) -> None:
        self.symbols, self.X = symbols, X
        # One attribute, so that another thread never sees half of an update.
        self._kept: tuple[dict[bytes, int], Floats] = {}, X[:0]

    def keep(self, forest: Forest, outputs: Floats, lines: Ints) -> None:
        """Keep these outputs in place of the earlier ones."""
        self._kept = dict(zip(forest.tree_keys(), lines.tolist(), strict=True)), outputs

    def outputs(self, forest: Forest) -> tuple[Floats, Ints]:
        """As `machine.outputs`, but there may be lines that no tree has."""
        places, kept = self._kept
        lines = np.array([places.get(key, -1) for key in forest.tree_keys()])
        new = np.flatnonzero(lines < 0)
        outputs, new_lines = machine.outputs(self.symbols, forest.take(new), self.X)
        lines[new] = len(kept) + new_lines
        return np.concatenate((kept, outputs)), lines
