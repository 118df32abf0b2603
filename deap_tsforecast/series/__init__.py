"""Timelines, features, tables of cases and metrics."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach(__name__, ["metrics"])
