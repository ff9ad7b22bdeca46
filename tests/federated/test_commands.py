import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from recordings import wandering, write
from typer.testing import CliRunner

import kerbline
from kerbline import InputError
from kerbline.cli import app
from kerbline.ledger.dag_records import Checkpoint, body_of
from kerbline.ledger.store import Store

CELL = Path("cells/point-0/reputation/seed-0")
STORED = Path(__file__).parent / "stored"


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def metric(run, method, name):
    return run.metrics.filter(method=method, metric=name)["value"].item()


def test_the_defence_holds_where_averaging_breaks_and_the_report_shows_it(attacked):
    methods = "reputation", "centralised", "constant-velocity"
    *learned, constant_velocity = (metric(attacked, each, "relative_wsade") for each in methods)
    assert max(learned) < 0.8 < constant_velocity == 1
    assert metric(attacked, "fedavg", "diverged") == 1
    figures = {file.stem for file in (attacked.path / "figures").iterdir()}
    assert figures == {"errors", "reputation", "dag", "trajectories"}
    page = (attacked.path / "report.html").read_text("utf-8")
    assert "&lt;i&gt;take 2" in page
    assert "fedavg diverged on 1 of 1 seeds" in page


def test_a_stored_experiment_gives_the_same_metrics(attacked, tmp_path):
    again = kerbline.run(attacked.path / "experiment.toml", methods=["reputation"], out=tmp_path)
    assert again.metrics.equals(attacked.metrics.filter(method="reputation"))


def test_a_sweep_of_vehicles_on_built_in_traffic_draws_curves_and_times(tmp_path):
    settings = {"federation.rounds": 2, "federation.target_error": 9, "federation.per_round": 5}
    sweep = {"sweep.traffic.vehicles": [8, 9, 10], "traffic.grid.duration_s": 100}
    kerbline.run(
        "federated-time", methods=["fedasync"], seeds=1, settings=settings | sweep, out=tmp_path
    )
    figures = {file.stem.removeprefix("sweep-") for file in (tmp_path / "figures").glob("*.pdf")}
    assert figures == {"rounds", "wsade_m", "times"}
    last = pl.read_csv(tmp_path / "figures" / "rounds.csv").filter(round=2)["mean"]
    errors = pl.read_csv(tmp_path / "metrics.csv").filter(metric="relative_wsade")["value"]
    assert last.to_list() == pytest.approx(errors.to_list())


def test_the_ledger_alone_gives_the_model_and_every_verdict(attacked):
    with Store(attacked.path / CELL / "dag.sqlite") as store:
        weights = dict(store.sql.execute("SELECT id, weights FROM weights"))
        bodies = {record.id: body_of(record) for record in store}
    first, *later = (id for id, body in bodies.items() if isinstance(body, Checkpoint))
    model, credits = np.frombuffer(weights[first], np.float32), np.zeros(10)
    for ruling in (ruling for id in later for ruling in bodies[id].rulings if ruling.credit):
        change = np.frombuffer(weights[ruling.upload], np.float16)[: len(model)].astype(float)
        model = model + ruling.credit * change * min(1, 1.4 / ruling.measures["length"])
        credits[int(ruling.sender.split()[1])] += ruling.credit
    np.testing.assert_allclose(model, np.frombuffer(weights[later[-1]], np.float32), atol=1e-5)
    updates = attacked.table("updates").filter(method="reputation").drop_nulls("credit")
    assert credits == pytest.approx(np.bincount(updates["vehicle"], updates["credit"], 10))


def test_explain_gives_reasons_and_numbers(attacked):
    updates = attacked.table("updates").filter(method="reputation").drop_nulls("credit")
    attacks = updates.filter(vehicle=updates.filter("malicious")["vehicle"][0])
    words = command("explain", attacked.path, attacks["vehicle"][0]).stdout
    assert words.count(" refused: ") == (attacks["credit"] == 0).sum() > 0
    assert "much further than the RSU's own update" in words
    assert f"length {attacks['length'][0]:.3g}" in words
    for wrong, cause in (((10,), "0 to 9"), ((0, "centralised"), "no trained centralised")):
        with pytest.raises(InputError, match=cause):
            kerbline.explain(attacked, *wrong)


def test_verify_finds_any_altered_byte(attacked, tmp_path):
    copy, rng = shutil.copytree(attacked.path, tmp_path / "run"), np.random.default_rng(0)
    counts = json.loads(command("ledger", "verify", copy, "--json").stdout)
    assert counts["transactions"] == len(attacked.table("dag"))
    for file in [copy / CELL / "dag.sqlite", *copy.rglob("model.safetensors")] * 3:
        sound = file.read_bytes()
        at = rng.integers(len(sound))
        file.write_bytes(sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :])
        assert command("ledger", "verify", copy).exit_code == 1
        file.write_bytes(sound)


@pytest.mark.parametrize(
    ("change", "objection"),
    [
        ("UPDATE weights SET weights = zeroblob(9) WHERE rowid = 5", "weights that are missing"),
        ("DELETE FROM records WHERE position = (SELECT max(position) FROM records)", "cut short"),
        ("UPDATE identities SET name = 'other' WHERE name = 'vehicle 3'", "other identities"),
        ("UPDATE records SET record = substr(record, 2) WHERE position = 9", "block 9"),
    ],
)
def test_the_ledger_itself_shows_a_change_without_the_runs_hashes(
    attacked, tmp_path, change, objection
):
    cell = shutil.copytree(attacked.path / CELL, tmp_path / "cell")
    with closing(sqlite3.connect(cell / "dag.sqlite")) as database, database:
        database.execute(change)
    done = command("ledger", "verify", cell)
    assert (done.exit_code, objection in done.stderr) == (1, True)


def test_predictions_are_in_the_submission_format_and_beat_standing_still(attacked, tmp_path):
    truth, frame = wandering(99), pl.col("frame")
    seen = truth.filter(frame.is_between(0, 11) | frame.is_between(20, 25))
    # One agent is gone by a sequence's last frame, and one has only just come.
    seen = seen.filter(
        (frame != 25) | (pl.col("object") != 1), (frame > 4) | (pl.col("object") != 2)
    )
    command(
        "predict", attacked.path, write(tmp_path / "in.txt", seen), "--out", tmp_path / "out.txt"
    )
    names = ["frame", "object", "kind", "x", "y"]
    found = pl.read_csv(tmp_path / "out.txt", separator=" ", has_header=False, new_columns=names)
    expected = truth.filter(
        frame.is_between(6, 17) | (frame.is_between(26, 31) & (pl.col("object") != 1))
    )
    assert found.select(names[:3]).equals(expected.select(names[:3]))
    off_m = np.hypot(found["x"] - expected["x_m"], found["y"] - expected["y_m"])
    assert np.median(off_m) < 1
    alone = kerbline.predict(
        attacked, write(tmp_path / "one.txt", seen.filter(frame.is_between(6, 11)))
    )
    assert alone["x_m"].to_list() == pytest.approx(
        found.filter(frame.is_between(12, 17))["x"], abs=1e-3
    )


def test_wrong_input_to_predict_is_named_and_loses_nothing(attacked, tmp_path):
    short = write(tmp_path / "in.txt", wandering(0, frames=10))
    with pytest.raises(InputError, match="begins at frame 6 has no frame 11"):
        command("predict", attacked.path, short, "--out", tmp_path / "out.txt")
    with pytest.raises(InputError, match="would be lost"):
        command("predict", attacked.path, short, "--out", short)
    with pytest.raises(InputError, match="not a uav one"):
        kerbline.load_policy(attacked)
    assert list(tmp_path.iterdir()) == [short]


def test_predict_refuses_wrong_input_before_it_imports_jax(tmp_path):
    script = (
        "import sys, kerbline\n"
        "try: kerbline.predict(*sys.argv[1:])\n"
        "except kerbline.InputError as error: print(error, 'jax' in sys.modules)"
    )
    arguments = [sys.executable, "-c", script, STORED / "format-1", tmp_path]
    printed = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    assert printed.endswith("six-frame sequences. False\n")


def test_a_run_stored_in_format_1_opens_whole(tmp_path):
    run = shutil.copytree(STORED / "format-1", tmp_path / "run")
    assert command("ledger", "verify", run).exit_code == 0
    assert "accepted" in kerbline.explain(run, 0)
    assert "Predicted trajectories" in kerbline.report(run).read_text("utf-8")
    found = kerbline.predict(run, STORED / "sequence.txt").to_numpy()
    np.testing.assert_allclose(found, np.loadtxt(STORED / "submission.txt"), atol=2e-3)
