"""A DEAP plugin that evolves forecasting models a person can read.

Names load on first use, so that the command line and SCOOP's workers start quickly.
`__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
