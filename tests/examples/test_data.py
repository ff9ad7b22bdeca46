"""The examples of users' own data: a reader, three tables, and the notebook."""

from pathlib import Path

import nbformat
import polars as pl
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

import kerbline

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_examples_reader_feeds_a_comparison(tmp_path):
    run = kerbline.run(EXAMPLES / "reader.toml", out=tmp_path / "run", quiet=True)
    assert run.metrics.filter(metric="on_time_rate").height == 3 * 3
    assert set(run.table("tasks")["vehicle"]) == {f"van {number}" for number in range(1, 17)}


def test_the_tasks_that_run_are_those_of_the_table(tmp_path):
    run = kerbline.run(EXAMPLES / "own_city.toml", out=tmp_path / "run", quiet=True)
    written = pl.read_csv(EXAMPLES / "own_city.tasks.csv").select("Vehicle", "Size (MB)")
    sent = run.table("tasks").select("vehicle", "size_bits")
    assert run.metrics.filter(metric="on_time_rate").height == 3 * 3
    assert set() < {(bus, bits / 8e6) for bus, bits in sent.rows()} <= set(written.rows())


def test_the_notebook_is_stored_bare_and_draws_its_figure(tmp_path):
    notebook = nbformat.read(EXAMPLES / "trace_to_figure.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    kernel = AsyncKernelManager(ip="127.0.0.1")
    NotebookClient(notebook, kernel).execute(cwd=tmp_path, cleanup_kc=True)
    assert any("image/png" in output.get("data", {}) for output in notebook.cells[-1].outputs)
    (figure,) = tmp_path.glob("runs/*/on_time.pdf")
    assert figure.read_bytes().startswith(b"%PDF")
