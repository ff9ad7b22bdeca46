"""Runs stored in each released format must keep opening. Never regenerate them."""

import shutil
from pathlib import Path

import jax.numpy as jnp
import pytest

import kerbline
from kerbline.uav.env import Observation

FORMAT_1 = Path(__file__).parent / "stored" / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")


def test_a_format_1_run_rebuilds_its_metrics_and_report(tmp_path):
    copy = shutil.copytree(FORMAT_1, tmp_path / "run")
    (copy / "metrics.csv").unlink()
    assert "47.6% of tasks on time" in kerbline.report(copy).read_text("utf-8")
    assert (copy / "metrics.csv").read_text() == (FORMAT_1 / "metrics.csv").read_text()


def test_a_format_2_run_with_parts_a_failed_cell_and_absent_code_rebuilds(tmp_path):
    copy = shutil.copytree(FORMAT_2, tmp_path / "run")
    (copy / "metrics.csv").unlink()
    page = kerbline.report(copy).read_text("utf-8")
    assert "mine:shared had 100.0% of tasks on time" in page
    assert "mine:broken failed on 1 of 1 seeds (0): ZeroDivisionError" in page
    assert "paths, traffic.held_out_fraction = 0.5" in page
    assert (copy / "metrics.csv").read_text() == (FORMAT_2 / "metrics.csv").read_text()


def test_a_format_1_policy_acts_as_it_did():
    seen = Observation(
        stage=jnp.array([0, 3, 3]),
        alone_s=jnp.array([[0.02, 0, 0], [0, 0, 0], [0.01, 0, 0], [0.4, 0.2, 0.3]]),
        left_s=jnp.array([0.6, 0.5, 0.9]),
        linked=jnp.ones(3, bool),
        vehicle_xy_m=jnp.array([[10.0, 50], [50, 20], [90, 50]]),
        uplink_snr=jnp.full(3, 1e3),
        backhaul_snr=jnp.array(1e4),
        uav_xy_m=jnp.array([50.0, 50]),
        site=jnp.array(12),
        credit_j=jnp.array(0.0),
    )
    action = kerbline.load_policy(FORMAT_1)(seen)
    assert action.share.tolist() == pytest.approx([1, 0.46913, 0.53087], abs=1e-4)
    assert action.split[0] == pytest.approx(0.20876, abs=1e-4)
