"""Read series from text, xlsx and Parquet files, and refuse to guess where one is ambiguous."""

from deap_tsforecast.data.reading.frames import read_frame, read_series

__all__ = ["read_frame", "read_series"]
