import json
import math
import os
import random
import stat

import numpy as np
import pytest

from deap_tsforecast._core import documents
from deap_tsforecast._core.documents import read_document, write_document
from deap_tsforecast._core.json_values import MAX_DEPTH, from_json, to_json


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.json"


def nested(depth):
    value = [math.nan]
    for _ in range(depth - 2):
        value = [value]
    return {"deep": value}


def test_values_come_back_exactly_from_strict_json(path):
    plain = {
        "floats": [0.1, -0.0, 5e-324, 1e308, 1.0, math.inf, -math.inf, math.nan],
        "others": [None, True, 2**70, "nan", "é\ud800\n", {"$": "inf"}, {"$$": {}, "$x": []}],
    }
    numpy = [np.float32(0.1), np.uint64(2**64 - 1), np.bool_(True), np.array([[np.inf]]), (1,)]
    write_document(path, "test", 1, plain | {"numpy": numpy})
    expected = plain | {"numpy": [float(np.float32(0.1)), 2**64 - 1, True, [[math.inf]], [1]]}
    assert repr(read_document(path, "test", 1)) == repr(expected)
    reformatted = json.dumps(json.loads(path.read_text(), parse_constant=pytest.fail), indent=2)
    path.write_text(reformatted)
    assert repr(read_document(path, "test", 2)) == repr(expected)


def test_typed_values_keep_their_types_through_a_document(path):
    numpy = [
        np.float64(math.nan),
        np.str_("a"),
        np.float32([[1, math.inf]]),
        np.zeros((0, 2), bool),
    ]
    value = {(1, "$"): numpy, "$": ({-math.inf}, frozenset([()]), {"tuple": [None]})}
    write_document(path, "test", 1, {"value": to_json(value, typed=True)})
    assert repr(from_json(read_document(path, "test", 1)["value"], typed=True)) == repr(value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({1: 2}, "key must be text"),
        ({"a": {1}}, "type set"),
        ({"a": np.datetime64("2020-01-01", "ns")}, "datetime64"),
        ({"a": 10**5000}, "digits"),
        (nested(MAX_DEPTH + 1), "nested"),
        ([], "must be a dict"),
    ],
)
def test_what_could_not_be_read_back_is_not_written(path, content, cause):
    write_document(path, "test", 1, nested(MAX_DEPTH))
    with pytest.raises(ValueError, match=cause):
        write_document(path, "test", 1, content)
    assert repr(read_document(path, "test", 1)) == repr(nested(MAX_DEPTH))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:-9], "truncated"),
        (lambda data: data.replace(b"0.25", b"0.26"), "checksum"),
        (lambda data: data.replace(b'"test"', b'"other\\n"'), "not a test file.*other"),
        (lambda data: data.replace(b'"version":1', b'"version":2'), "newer"),
        (lambda data: b"\x80\x04K\x01.", "not a test file"),
        (lambda data: b"[1]", "not a test file"),
        (lambda data: b"[" * 100_000, "nested"),
    ],
)
def test_a_bad_file_gets_one_line_with_the_cause(path, change, cause):
    write_document(path, "test", 1, {"a": 0.25})
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=cause) as caught:
        read_document(path, "test", 1)
    assert "\n" not in str(caught.value) and path.name in str(caught.value)


def test_no_changed_byte_changes_the_content(path):
    content = {"a": [0.25, math.inf, "text"], "b": {"c": 12}}
    write_document(path, "test", 1, content)
    data, rng = path.read_bytes(), random.Random(0)
    for at in [*range(len(data))] * 3:
        path.write_bytes(data[:at] + rng.randbytes(1) + data[at + 1 :])
        try:
            assert read_document(path, "test", 1) == content
        except ValueError as error:
            assert "cannot read" in str(error)


def test_the_size_limit_holds_both_ways(path, monkeypatch):
    write_document(path, "test", 1, {"a": "x" * 1000})
    monkeypatch.setattr(documents, "MAX_BYTES", 500)
    with pytest.raises(ValueError, match="over the limit of 500"):
        read_document(path, "test", 1)
    with pytest.raises(ValueError, match="over the limit of 500"):
        write_document(path, "test", 1, {"a": "x" * 1000})


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    write_document(path, "test", 1, {"a": 1})

    def full(_):
        raise OSError("disk full")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="disk full"):
        write_document(path, "test", 1, {"a": 2})
    assert read_document(path, "test", 1) == {"a": 1}
    assert list(path.parent.iterdir()) == [path]


def test_permissions_and_links_are_as_for_any_file(path):
    ordinary, link = path.with_name("ordinary"), path.with_name("link")
    ordinary.touch()
    write_document(path, "test", 1, {})
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    write_document(link, "test", 1, {"a": 1})
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert link.is_symlink() and read_document(path, "test", 1) == {"a": 1}
