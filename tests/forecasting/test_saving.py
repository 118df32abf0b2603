import copy
import json
import pickle
import random
import subprocess
import sys
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from forecast_helpers import QUICK, driven, logistic, long_frame, monthly

import deap_tsforecast as tsf
from deap_tsforecast._core import documents

FORMAT = "deap_tsforecast model"
DATA = Path(__file__).parents[1] / "saved"


@pytest.fixture(scope="module")
def models():
    y, exog = driven(100)
    y, exog = y.tz_localize("Europe/Paris"), exog.tz_localize("Europe/Paris")
    y.iloc[40] = np.nan
    frame = long_frame({k: driven(60, 1, k)[0] for k in range(3)})
    frame["x"] = np.concatenate([driven(60, 1, k)[1]["x"] for k in range(3)])
    network = tsf.Forecaster(family="network", simple_members=False, lags=2, **QUICK)
    return {
        "drivers": tsf.Forecaster(known_ahead="x", **QUICK).fit(y[:90], exog),
        "seasonal": tsf.Forecaster(**QUICK).fit(monthly(60)),
        "network": network.fit(logistic(100)),
        "panel": tsf.PanelForecaster(mode="pooled", **QUICK).fit(frame),
    }


@pytest.fixture
def path(models, tmp_path):
    models["seasonal"].save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_a_new_process_gives_identical_forecasts(models, tmp_path):
    for name, model in models.items():
        model.save(tmp_path / name)
    script = f"""
import deap_tsforecast as tsf
for name in {list(models)}:
    kind = tsf.PanelForecaster if name == "panel" else tsf.Forecaster
    print(kind.load(name).predict(5, 80).to_csv(float_format="%.17g"), end="")
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    expected = (model.predict(5, 80).to_csv(float_format="%.17g") for model in models.values())
    assert run.stdout == "".join(expected)


def test_pickling_and_copying_even_with_a_lambda(models):
    own = tsf.Forecaster(toolbox=lambda table: tsf.forecasting_toolbox(table), **QUICK)
    assert pickle.loads(pickle.dumps(own)).settings.toolbox is not None
    for model in (*models.values(), own.fit(logistic(100))):
        for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
            assert twin.predict(3, 80).equals(model.predict(3, 80))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "truncated"),
        (lambda text: "", "empty"),
        (lambda text: "a,b\n1,2\n", "not a deap_tsforecast model file"),
        (lambda text: text.replace('"period":12', '"period":11'), "checksum"),
        (lambda text: text.replace('"version":2', '"version":3'), "newer release"),
    ],
)
def test_damaged_and_newer_files(path, damage, message):
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=rf"model\.json.*{message}"):
        tsf.Forecaster.load(path)


def test_an_oversized_file_is_not_read(path):
    with path.open("r+b") as file:
        file.truncate(documents.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="over the limit"):
        tsf.Forecaster.load(path)


def test_the_wrong_class_is_named(path):
    with pytest.raises(ValueError, match="holds a Forecaster, not a PanelForecaster"):
        tsf.PanelForecaster.load(path)


def test_a_failed_save_keeps_the_old_file(path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="not fitted"):
        tsf.Forecaster().save(path)
    dated_id = long_frame({pd.Timestamp("2020"): monthly(5)})
    with pytest.raises(ValueError, match="Timestamp"):
        tsf.PanelForecaster().fit(dated_id).save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def places(value, trail=()):
    """The trail to every part of plain data, less the later numbers of long lists."""
    if isinstance(value, dict | list):
        keys = value if isinstance(value, dict) else range(min(len(value), 3))
        for key in keys:
            yield (*trail, key)
            yield from places(value[key], (*trail, key))


NONSENSE = [None, -1, 0, 10**7, 10**400, 1e300, float("nan"), "x", "", [], {}, [[]], True]


def check_nonsense(model, path, tries):
    model.save(path)
    content = documents.read_document(path, FORMAT, 2)
    cases = [(trail, value) for trail in places(content) for value in NONSENSE]
    for trail, value in random.Random(0).sample(cases, min(tries, len(cases))):
        changed = copy.deepcopy(content)
        reduce(getitem, trail[:-1], changed)[trail[-1]] = value
        documents.write_document(path, FORMAT, 2, changed)
        try:
            loaded = type(model).load(path)
        except ValueError as error:
            assert "cannot read" in str(error), (trail, value)
            continue
        try:
            assert len(loaded.predict(2, 80)) >= 2 and loaded.summary()
        except ValueError as error:  # a file may well lack a driver's future
            assert "is needed at" in str(error), (trail, value)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["drivers", "seasonal", "network", "panel"])
def test_nonsense_with_a_good_checksum_is_refused_or_harmless(models, name, tmp_path):
    check_nonsense(models[name], tmp_path / "model.json", 40)


@pytest.mark.parametrize("name", ["model", "evolved", "transformed", "network", "panel", "pooled"])
def test_files_of_format_version_1_give_the_same_forecasts(name, tmp_path):
    kind = tsf.PanelForecaster if name in ("panel", "pooled") else tsf.Forecaster
    expected = json.loads((DATA / "forecasts-v1.json").read_text())[name]
    loaded = kind.load(DATA / f"{name}-v1.json")
    loaded.save(tmp_path / "again.json")
    for own in (loaded, kind.load(tmp_path / "again.json")):
        for column, values in expected.items():
            np.testing.assert_allclose(own.predict(3, 80)[column], values, rtol=1e-9)


def test_an_average_of_format_version_1_gives_the_same_forecasts():
    saved = json.loads((DATA / "average-v1.json").read_text())
    table = tsf.LagTable(tsf.datasets.laser()[:11], 3)
    forecasts = tsf.model_from_dict(saved["model"]).predict(table)
    np.testing.assert_allclose(forecasts, saved["forecasts"], rtol=1e-12)


def test_every_fitted_model_is_read_back_from_plain_data_in_a_new_process(models, tmp_path):
    y = monthly(60)
    (tmp_path / "model.json").write_text(json.dumps(models["seasonal"].model_.to_dict()))
    script = f"""
import json, deap_tsforecast as tsf
print(tsf.model_from_dict(json.load(open("model.json"))).simulate({y.tolist()}, 3).tolist())
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True
    )
    np.testing.assert_allclose(json.loads(run.stdout), models["seasonal"].predict(3)["forecast"])
