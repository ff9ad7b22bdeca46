import hashlib
import json
import shutil

import polars as pl
import pytest
from filelock import FileLock
from helpers import SMALL, circling, fcd

import kerbline
from kerbline import InputError
from kerbline.uav import methods

REQUIRED = {"on_time_rate", "delay_mean_s", "delay_p95_s", "energy_per_task_j", "budget_kept_rate"}


def run_small(trace, out, settings=None, **options):
    options = {"methods": ["equal"], "seeds": 2} | options
    return kerbline.run("uav", trace=trace, out=out, settings=SMALL | (settings or {}), **options)


def metrics_of(run, method, seed=0):
    return dict(run.metrics.filter(method=method, seed=seed).select("metric", "value").rows())


def test_the_folder_holds_what_the_manual_promises(finished, trace):
    metrics = pl.read_csv(finished.path / "metrics.csv", glob=False)
    assert metrics.columns == ["method", "seed", "metric", "value"]
    for _, cell in metrics.group_by("method", "seed"):
        assert set(cell["metric"]) >= REQUIRED
    manifest = json.loads((finished.path / "manifest.json").read_text())
    assert manifest["input_sha256"] == {str(trace): hashlib.sha256(trace.read_bytes()).hexdigest()}
    assert (manifest["format_version"], manifest["seeds"], manifest["finished"]) == (
        2,
        [0, 1],
        True,
    )
    pdfs = list((finished.path / "figures").glob("*.pdf"))
    assert [pdf.read_bytes()[:4] for pdf in pdfs] == [b"%PDF"] * 4
    assert "gat-ctd3 & $" in (finished.path / "tables" / "summary.tex").read_text()


def test_metrics_follow_from_the_stored_tasks_which_all_methods_share(finished):
    tasks = finished.table("tasks").filter(seed=1)
    worlds = [own.drop("method", "outcome", "delay_s") for own in tasks.partition_by("method")]
    assert len(worlds) == 4
    assert all(world.equals(worlds[0]) for world in worlds)
    on_time = tasks.filter(method="hgra")["outcome"] == "on time"
    assert metrics_of(finished, "hgra", 1)["on_time_rate"] == pytest.approx(on_time.mean())


def test_the_stored_experiment_gives_the_same_metrics_in_other_processes(finished, tmp_path):
    again = kerbline.run(finished.path / "experiment.toml", out=tmp_path, jobs=2)
    assert again.metrics.equals(finished.metrics)


def test_a_policy_loads_with_one_call_and_runs_at_any_number_of_vehicles(finished, trace):
    policy = kerbline.load_policy(finished.path)
    assert kerbline.evaluate(policy, trace=trace, settings=SMALL) == metrics_of(
        finished, "gat-ctd3"
    )
    crowded = kerbline.evaluate(policy, settings=SMALL | {"traffic.vehicles": 50})
    assert 0 < crowded["on_time_rate"] < metrics_of(finished, "gat-ctd3")["on_time_rate"]
    assert crowded["budget_kept_rate"] == 1
    with pytest.raises(InputError, match="no trained td3"):
        kerbline.load_policy(finished, "td3")


@pytest.mark.parametrize("method", ["gat-ctd3-pooled", "ddpg"])
def test_the_papers_actors_train_load_and_keep_to_their_seats(trace, tmp_path, method):
    run = run_small(trace, tmp_path, methods=[method], seeds=1)
    policy = kerbline.load_policy(run)
    assert kerbline.evaluate(policy, trace=trace, settings=SMALL) == metrics_of(run, method)
    is_fixed_penalty = (run.table("learning")["multiplier_per_j"] - 0.013).abs() < 1e-6
    assert is_fixed_penalty.to_list() == [method == "ddpg"] * 2
    with pytest.raises(InputError, match=r"traffic\.vehicles = 6"):
        kerbline.evaluate(policy, settings=SMALL | {"traffic.vehicles": 7})


def test_a_diverged_learner_is_reported_and_has_no_figures(trace, tmp_path):
    wild = {"training.critic_rate": 1e6}
    run = run_small(trace, tmp_path, wild, methods=["ctd3", "equal"], seeds=1)
    assert metrics_of(run, "ctd3") == {"diverged": 1}
    assert "ctd3 diverged on 1 of 1 seeds" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(InputError, match="diverged"):
        kerbline.load_policy(run)


def test_an_interrupted_run_resumes_where_it_stopped(finished, trace, tmp_path, monkeypatch):
    real, started = methods.run, []

    def stop_once(setup, method, seed, advance):
        started.append(seed)
        if started == [0, 1]:
            raise KeyboardInterrupt
        return real(setup, method, seed, advance)

    monkeypatch.setattr(methods, "run", stop_once)
    with pytest.raises(KeyboardInterrupt):
        run_small(trace, tmp_path)
    with pytest.raises(InputError, match="other settings"):
        run_small(trace, tmp_path, {"uav.budget_w": 9})
    with pytest.raises(InputError, match="lacks 1 cells"):
        kerbline.report(tmp_path)
    assert run_small(trace, tmp_path).metrics.equals(finished.metrics.filter(method="equal"))
    assert started == [0, 1, 1]


def test_nothing_is_overwritten_unasked(finished, trace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = shutil.copytree(finished.path, tmp_path / "runs" / "uav")
    (old / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="finished run"):
        run_small(trace, old)
    with pytest.raises(InputError, match="not a run's folder"):
        run_small(trace, tmp_path, overwrite=True)
    with pytest.raises(InputError, match="does not exist"):
        run_small("missing.xml", old, overwrite=True)
    with FileLock(old / ".lock"), pytest.raises(InputError, match="Another command"):
        run_small(trace, old, overwrite=True)
    assert run_small(trace, None).path.name == "uav-2"
    assert kerbline.open_run(old).metrics.equals(finished.metrics)
    assert set(run_small(trace, old, overwrite=True).metrics["method"]) == {"equal"}
    assert (old / "notes.txt").read_text() == "mine"


def test_a_sweep_adds_a_column_to_the_metrics(trace, tmp_path):
    run = run_small(trace, tmp_path, {"sweep.rsu.cpu_hz": [5e9, 50e9]}, seeds=1)
    rates = pl.read_csv(tmp_path / "metrics.csv").filter(metric="on_time_rate")
    assert rates["rsu.cpu_hz"].to_list() == [5e9, 50e9]
    assert rates["value"][0] < rates["value"][1]
    assert (run.path / "tables" / "summary-point-1.tex").exists()
    across = pl.read_csv(run.path / "tables" / "sweep.csv").filter(metric="on_time_rate")
    assert across.select("rsu.cpu_hz", "mean").rows() == rates.select("rsu.cpu_hz", "value").rows()
    latex = (run.path / "tables" / "sweep-on_time_rate.tex").read_text()
    assert r"rsu.cpu\_hz = 5000000000.0" in latex
    assert f"equal & ${rates['value'][0]:.3f}$ & ${rates['value'][1]:.3f}$" in latex


def test_episodes_shrink_to_fit_a_short_trace_and_the_report_says_so(tmp_path):
    (tmp_path / "short.xml").write_text(fcd(circling(seconds=10)))
    run = run_small(tmp_path / "short.xml", tmp_path / "run", seeds=1)
    assert "episodes of 3 s" in (run.path / "report.html").read_text("utf-8")


def test_a_newer_format_is_refused(finished, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(finished.manifest | {"format_version": 99}))
    with pytest.raises(InputError, match="newer Kerbline"):
        kerbline.open_run(tmp_path)
