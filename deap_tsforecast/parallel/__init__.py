"""Running work on several cores or hosts through SCOOP."""

from .launcher import launch
from .pool import Pool
from .processes import WorkerDiedError
from .tasks import Failure

__all__ = ["Failure", "Pool", "WorkerDiedError", "launch"]
