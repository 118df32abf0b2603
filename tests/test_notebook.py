"""The example notebook runs in a real kernel, and its stored output is fit to publish."""

import json
import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parent.parent / "examples" / "selection_schemes.ipynb"


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def kinds(notebook):
    """The richest form of each output."""
    richest_first = ["image/png", "text/html", "text/latex", "text/markdown", "text/plain"]
    return [
        next(kind for kind in richest_first if kind in output.data)
        if "data" in output
        else output.name
        for output in outputs(notebook)
    ]


def test_it_runs_on_two_workers_and_shows_what_is_stored(tmp_path):
    stored, fresh = (nbformat.read(NOTEBOOK, 4) for _ in range(2))
    NotebookClient(fresh, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("workers=2" in cell.source for cell in fresh.cells)
    assert outputs(fresh)[0].text == "Results(360 runs, 0 failed, 0 reused)\n"
    assert kinds(fresh) == kinds(stored)
    assert {*kinds(fresh)} == {"stdout", "image/png", "text/html", "text/latex", "text/markdown"}


def test_it_is_stored_as_run_from_top_to_bottom_with_no_path():
    notebook = nbformat.read(NOTEBOOK, 4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    for output in outputs(notebook):
        output.get("data", {}).pop("image/png", None)
    assert re.findall(r"(?<![\w<)\]])/\w+/[\w.]+|\b[A-Z]:\\\\\w+", json.dumps(notebook)) == []
