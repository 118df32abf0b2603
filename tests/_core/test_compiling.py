"""The kernel cache, on a small package that each test writes, edits and imports afresh."""

import gc
import importlib
import os
import pkgutil
import subprocess
import sys

import numba
import numpy as np
import pytest

import deap_tsforecast as tsf
from deap_tsforecast._core.compiling import compiled

SOURCES = {
    "__init__": "",
    "constants": """
from typing import NamedTuple
import numpy as np
SCALE, SHIFT, TABLE, UNUSED = 2.0, 30.0, np.array([400.0]), 7
class Pair(NamedTuple):
    first: float
    second: float
""",
    "helpers": """
from deap_tsforecast._core.compiling import inner, inner_sum
from .constants import SCALE
@inner
def scaled(x, extra=5000.0):
    return x * SCALE + extra
""",
    "kernels": """
from deap_tsforecast._core.compiling import compiled
from . import constants
from .constants import TABLE
from .helpers import scaled
@compiled
def kernel(pair):
    return scaled(pair.first) + constants.SHIFT + TABLE[0]
""",
}
ANSWER = 1 * 2 + 5000 + 30 + 400


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "edited").mkdir()
    return tmp_path / "edited"


def run(package, old="", new="", number=1.0):
    """The kernel's result, and whether it came from the cache. No file's time ever changes."""
    for name, source in SOURCES.items():
        (package / f"{name}.py").write_text(source.replace(old, new))
        os.utime(package / f"{name}.py", (1e9, 1e9))
        sys.modules.pop(f"edited.{name}".removesuffix(".__init__"), None)
    importlib.invalidate_caches()
    module = importlib.import_module("edited.kernels")
    result = module.kernel(module.constants.Pair(first=number, second=9 * number))
    return result, bool(module.kernel.stats.cache_hits)


def cached(package):
    return sorted(package.glob("__pycache__/*"))


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("2.0", "3.0", 1),
        ("30.0", "40.0", 10),
        ("400.0", "500.0", 100),
        ("5000.0", "6000.0", 1000),
        ("x * SCALE", "x - SCALE", -3),
        ("first: float\n    second", "second: float\n    first", 0),
        ("@inner", "@inner_sum", 0),
    ],
)
def test_an_edit_to_what_a_kernel_reads_compiles_it_again(package, old, new, change):
    assert run(package) == (ANSWER, False)
    assert run(package, old, new) == (ANSWER + change, False)
    assert run(package, old, new) == (ANSWER + change, True)


def test_other_edits_compile_nothing(package):
    run(package)
    assert run(package, ", 7", ", 8") == (ANSWER, True)
    assert run(package, "@inner", "# A comment.\n@inner") == (ANSWER, True)


def test_only_the_current_code_is_kept_for_each_signature(package):
    (package / "__pycache__").mkdir()
    (package / "__pycache__" / f"kernels.kernel-6.py3{sys.version_info.minor}.nbi").touch()
    run(package, "2.0", "3.0")
    run(package, "@compiled", "\n@compiled")
    run(package), run(package, number=1)
    assert len(cached(package)) == 4  # an index and the code, for floats and for integers
    assert run(package) == run(package, number=1) == (ANSWER, True)


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_a_damaged_cache_is_replaced(package, suffix):
    run(package)
    next(file for file in cached(package) if file.suffix == suffix).write_bytes(b"")
    assert [run(package), run(package)] == [(ANSWER, False), (ANSWER, True)]


def test_with_no_folder_to_write_to_it_runs_uncached(package, monkeypatch):
    # Files in place of the folders stop even the superuser.
    (blocked := package / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(blocked))
    assert run(package) == run(package) == (ANSWER, False)


def test_on_a_full_disk_it_runs_uncached(package, monkeypatch):
    def full(*_):
        raise OSError("disk full")

    monkeypatch.setattr(os, "replace", full)
    assert run(package) == (ANSWER, False) and not cached(package)


def test_garbage_collection_is_back_on_after_a_failed_compilation():
    with pytest.raises(numba.TypingError):
        compiled(lambda x: x.missing)(np.zeros(1))
    assert gc.isenabled()


def digests():
    """The digest of each kernel in the layers that compile."""
    modules = [
        importlib.import_module(found.name)
        for found in pkgutil.walk_packages(tsf.__path__, "deap_tsforecast.")
        if found.name.split(".")[1] in ("formula", "network", "models", "series")
    ]
    values = [value for module in modules for value in vars(module).values()]
    return {
        f"{kernel.__module__}.{kernel.__name__}": kernel._cache._sources()
        for kernel in filter(numba.extending.is_jitted, values)
    }


def test_another_process_looks_for_our_kernels_under_the_same_names():
    code = f"import runpy; print(runpy.run_path({__file__!r})['digests']())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{digests()}\n"


def test_our_evaluator_follows_a_constant_of_another_module(monkeypatch):
    before = digests()
    monkeypatch.setattr("deap_tsforecast.formula.engine.operations.EXP_CAP", 1.0)
    changed = {name for name, digest in digests().items() if digest != before[name]}
    assert "deap_tsforecast.formula.engine.machine._run" in changed
    assert not any(".network." in name for name in changed)
