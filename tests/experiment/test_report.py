import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from scipy import stats

import kerbline
from kerbline.experiment import spec
from kerbline.experiment.folder import Run
from kerbline.experiment.jobs import Done
from kerbline.findings import Result
from kerbline.findings.statistics import paired_difference
from kerbline.uav.verdict import verdict


def verdict_on(tmp_path, rates, kept=None):
    """`rates` has a list by seed for each method, with None where it diverged."""
    seeds = len(next(iter(rates.values())))
    experiment = spec.load("uav", {"methods": list(rates), "seeds": seeds})
    (tmp_path / "experiment.toml").write_text(experiment.to_toml())
    run = Run(tmp_path)
    for cell in experiment.cells:
        rate = rates[cell.method][cell.seed]
        metrics = {"on_time_rate": rate, "budget_kept_rate": (kept or {}).get(cell.method, 1.0)}
        result = Result({"diverged": 1.0} if rate is None else metrics, {}, {})
        run.save(cell, Done(result, 0, "cpu"))
    return verdict(run.comparison(0))


def test_a_paired_interval_is_that_of_the_paired_t_test():
    first, second = [0.81, 0.86, 0.79, 0.9, 0.84], [0.78, 0.85, 0.72, 0.88, 0.79]
    gap = paired_difference(dict(enumerate([*first, 0.1])), dict(enumerate(second)))
    assert (gap.low, gap.high) == pytest.approx(
        stats.ttest_rel(first, second).confidence_interval()
    )


def test_the_verdict_names_a_clear_winner_even_when_it_is_a_rule(tmp_path):
    words = verdict_on(tmp_path, {"gat-ctd3": [0.59, 0.6, 0.61], "deadline": [0.89, 0.9, 0.91]})
    assert words[0].startswith("deadline did best")
    assert "30.0 points behind" in words[1]
    assert "0.67 times as often, with 300% more misses" in words[1]


def test_the_verdict_claims_nothing_from_noise(tmp_path):
    words = verdict_on(tmp_path, {"gat-ctd3": [0.9, 0.7, 0.86], "deadline": [0.8, 0.8, 0.8]})
    assert words[0].startswith("No clear winner")
    assert "may be chance" in words[1]


def test_the_verdict_claims_nothing_from_one_seed(tmp_path):
    words = verdict_on(tmp_path, {"gat-ctd3": [0.9], "deadline": [0.5]})
    assert "did best" not in words[0]
    assert "One seed" in words[-1]


def test_breaking_the_budget_cannot_win(tmp_path):
    words = verdict_on(tmp_path, {"td3": [0.9, 0.91], "equal": [0.3, 0.31]}, kept={"td3": 0.4})
    assert words[0].startswith("equal")
    assert "Over the energy budget: td3 in 60% of episodes." in words


def test_a_diverged_seed_is_named_and_left_out_of_the_mean(tmp_path):
    words = verdict_on(tmp_path, {"gat-ctd3": [0.9, None, 0.92], "equal": [0.3, 0.3, 0.3]})
    assert "91.0% of tasks" in words[0]
    assert "diverged on 1 of 3 seeds (1)" in words[1]


@pytest.fixture
def page():
    """An offline page. Any error, dialog or request for another file fails the test."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, trouble = browser.new_page(offline=True), []
        for event in ("pageerror", "console", "dialog", "requestfailed"):
            page.on(event, lambda what: trouble.append(what))
        yield page
        browser.close()
    assert trouble == []


def test_the_page_opens_with_the_verdict_and_shows_every_part(page, finished, trace):
    page.goto((finished.path / "report.html").as_uri())
    expect(page.locator("h2").first).to_have_text("Verdict")
    expect(page.locator(".headline")).to_be_in_viewport()
    rate = finished.metrics.filter(method="hgra", metric="on_time_rate")["value"].mean()
    expect(page.locator(".summary tr", has_text="hgra")).to_contain_text(f"{rate:.3f} ±")
    expect(page.locator(".paired tbody tr")).to_have_count(3)
    expect(page.locator("dl").first).to_contain_text(trace.name)
    expect(page.locator("dl").first).to_contain_text("2 were left out")
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_replay_plays_pauses_and_switches_method(page, finished):
    page.goto((finished.path / "report.html").as_uri())

    def picture():
        return page.evaluate("document.querySelector('canvas').toDataURL()")

    expect(page.locator("output")).not_to_contain_text("Time 0.0 s")
    page.get_by_role("button", name="Pause").click()
    page.get_by_label("Time").fill("0")
    start = picture()
    page.get_by_label("Time").fill("150")
    later = picture()
    page.get_by_label("Method").select_option("hgra")
    assert len({start, later, picture()}) == 3
    frame = finished.table("playback").filter(method="hgra", seed=0).row(150, named=True)
    expect(page.locator("output")).to_contain_text(
        f"On time {frame['on_time']}, late {frame['late']}"
    )


def test_a_moved_run_rebuilds_and_several_stand_side_by_side(page, finished, tmp_path):
    copy = shutil.copytree(finished.path, tmp_path / "copy")
    (copy / "report.html").unlink()
    assert kerbline.report(copy).read_bytes() == (finished.path / "report.html").read_bytes()
    page.goto(kerbline.report(finished, copy, out=tmp_path / "both.html").as_uri())
    expect(page.locator(".overview thead th")).to_have_text(["Method", "small [1]", "copy"])
    expect(page.locator("canvas")).to_have_count(2)
