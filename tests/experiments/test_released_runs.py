"""Checkpoints and a store that release 0.1.0 wrote, against what that release made of them."""

import io
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from released_runs import SEARCHES, search

import deap_tsforecast as tsf
from deap_tsforecast._core.documents import read_document, write_document

SAVED = Path(__file__).parents[1] / "saved" / "runs-v1"
ENDINGS = json.loads((SAVED / "endings.json").read_text())


def copied(name, folder):
    return tsf.Checkpoint(shutil.copy(SAVED / f"{name}.json", folder), problem=name)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_named_checkpoint_ends_where_its_release_did(tmp_path, name):
    checkpoint, expected = copied(name, tmp_path), dict(ENDINGS[name])
    for field in ("fitness", "best"):  # Processors differ in the order of their additions.
        expected[field] = pytest.approx(expected[field], rel=1e-12)
    for generation in (3, 8):  # The second time, the file is in today's format.
        assert search(name, [checkpoint]) == expected
        assert checkpoint.resumed == generation


def test_another_seed_or_problem_is_refused(tmp_path):
    checkpoint = copied("paper", tmp_path)
    with pytest.raises(ValueError, match="seed 1, and this run has seed 2"):
        search("paper", [checkpoint], seed=2)
    with pytest.raises(ValueError, match=r"different problem.*inheritance"):
        search("inheritance", [checkpoint])


def test_a_store_opens_whole():
    results = tsf.Results.load(SAVED / "store")
    for name in ("runs", "logs"):
        written = io.StringIO(getattr(results, name).to_csv(index=False))
        expected = pd.read_csv(SAVED / f"{name}.csv")
        pd.testing.assert_frame_equal(pd.read_csv(written), expected, check_exact=True)


def test_a_run_that_was_made_again_is_told_apart_by_the_time_of_its_file(tmp_path):
    folder = shutil.copytree(SAVED / "store", tmp_path / "store")
    for path in list(folder.iterdir()):
        os.utime(path, (1e9, 1e9))
        record = read_document(path, "deap_tsforecast run", 1)
        if record["run"] == ["paper", "laser", 1]:
            write_document(folder / f"{'0' * 32}.json", "deap_tsforecast run", 1, record)
    seeds = tsf.Results.load(folder).runs.groupby("variant").seed.agg(list).to_dict()
    assert seeds == {"network": [0, 1], "paper": [1], "paper (older 1)": [0, 1]}
