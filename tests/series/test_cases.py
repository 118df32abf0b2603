import pickle

import numpy as np
import pandas as pd
import pytest

import deap_tsforecast as tsf

SERIES = {
    "a": pd.Series(np.arange(20.0), pd.date_range("2020", periods=20)).drop(
        pd.Timestamp("2020-01-09")
    ),
    "b": pd.Series(1000 + np.arange(12.0), pd.date_range("2021", periods=12)),
}
TABLE = tsf.CaseTable(SERIES, [tsf.Lag(1), tsf.Lag(2)], horizon=3)


def test_every_case_is_a_series_an_origin_and_a_step():
    day, expected = pd.Timedelta(days=1), {}
    for key, y in SERIES.items():
        for origin in y.index:
            for step in (1, 2, 3):
                if origin - day in y and origin + step * day in y:
                    expected[key, origin, step] = [
                        y[origin],
                        y[origin - day],
                        y[origin + step * day],
                    ]
    frame = TABLE.to_frame()
    assert dict(zip(frame.index, frame.to_numpy().tolist(), strict=True)) == expected


def test_a_split_cuts_each_series_and_hides_its_later_values():
    earlier, later = TABLE.split(0.6)
    for key in SERIES:
        seen, unseen = earlier.to_frame().loc[key], later.to_frame().loc[key]
        assert seen["target"].max() < unseen["target"].min()
        assert not np.isin(unseen["target"], earlier.history.values).any()


def test_residuals_stay_the_target_through_pickling_and_a_search():
    naive = tsf.FormulaModel.linear({tsf.Lag(1): 1})
    table = pickle.loads(pickle.dumps(TABLE.residuals(naive).with_features([tsf.Summary("step")])))
    assert np.array_equal(table.target, table.steps)
    toolbox = tsf.formula_toolbox(table)
    assert toolbox.evaluate(toolbox.decode([tsf.Summary("step").name])).error < 1e-20


def test_bad_tables_are_named():
    with pytest.raises(ValueError, match="dict with at least one series"):
        tsf.CaseTable([1, 2, 3], [tsf.Lag(1)])
    with pytest.raises(ValueError, match="the same drivers"):
        tsf.CaseTable(SERIES, [tsf.Lag(1)], exog={"b": {"x": np.ones(12)}})
    with pytest.raises(ValueError, match="horizon"):
        tsf.CaseTable(SERIES, [tsf.Lag(1)], horizon=10**9)
