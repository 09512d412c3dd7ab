"""Keywords, their errors, and the stubs and docs that are made from them."""

import inspect
import re
import subprocess
import sys

import kernelflow as kf
import nbclient
import nbformat
import pytest
from conftest import ROOT
from kernelflow import _stubs


@pytest.mark.parametrize(
    "keywords",
    [
        {"horizon": 0},
        {"horizon": -1},
        {"horizon": 1.5},
        {"horizon": True},
        {"emit_every": "soon"},
        {"emit": "first"},
        {"explain": "yes"},
        {"quantiles": [0.5, 2]},
        {"timezone": "Mars/Olympus"},
        {"holidays": 3},
        {"workers": 0},
        {"output": "x.csv"},
        {"horizn": 2},
    ],
)
def test_a_bad_setting_is_refused_at_once_by_its_keyword(keywords):
    with pytest.raises(ValueError, match=f"`{next(iter(keywords))}`") as caught:
        kf.Forecast(**keywords)
    assert "--" not in str(caught.value)


def test_a_column_is_asked_for_by_its_keyword(fleet):
    with pytest.raises(ValueError, match="choose with `value`"):
        kf.forecast(fleet)


def test_signatures_and_docstrings_have_the_options():
    parameters = inspect.signature(kf.forecast).parameters
    assert (parameters["horizon"].default, parameters["level"].default) == (1, 0.9)
    assert "min_deviation" in inspect.signature(kf.Monitor).parameters
    assert "How many steps ahead" in kf.Forecast.__doc__


def test_the_stubs_are_those_of_the_options():
    assert (ROOT / "python/kernelflow/_keywords.pyi").read_text() == _stubs.stubs() + "\n"


def test_the_examples_of_the_manual_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    printed = subprocess.check_output([sys.executable, "-c", "\n".join(blocks)], cwd=ROOT, text=True)
    assert "JFK" in printed


def test_the_notebook_runs_and_draws():
    notebook = nbformat.read(ROOT / "examples/weather.ipynb", 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": ROOT / "examples"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("<svg" in output.get("data", {}).get("text/html", "") for output in outputs) == 2
