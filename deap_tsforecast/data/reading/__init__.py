"""Read series from text, xlsx and Parquet files, and refuse to guess where one is ambiguous.

`frames` runs the stages: `formats` and `text` load a grid of cells, `layout` finds the table in
it, `wide` stacks columns of periods, `columns` picks the time and the target, and `times`, `dates`
and `numbers` parse them.
"""

from deap_tsforecast.data.reading.frames import read_frame, read_series

__all__ = ["read_frame", "read_series"]
