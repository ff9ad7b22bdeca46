"""Judging a predictor on the held-out windows."""

import numpy as np
import polars as pl
from jaxtyping import Float

from kerbline.federated import attacks, examples
from kerbline.federated.data import metrics
from kerbline.federated.data.windows import AHEAD, SEEN, Windows
from kerbline.federated.predictor import Predictor, predict
from kerbline.federated.preparation import Setup

SCENES, AGENTS_IN_A_SCENE = 3, 12
SCENE = pl.struct("recording", "frame")

Paths = Float[np.ndarray, "windows 6 2"]


class HeldOut:
    def __init__(self, setup: Setup) -> None:
        self.part, self.placed = setup.held_out, examples.held_out(setup)
        self.windows, self.kind = self.placed.windows, self.placed.rows["kind"].to_numpy()
        self.constant_velocity = metrics.constant_velocity(self.windows)
        self.yardstick_m = self._wsade_m(self.constant_velocity, self.windows)

    def errors(self, paths_m: Paths) -> dict[str, float]:
        found = metrics.errors(paths_m, self.windows, self.kind)
        return found | {"relative_wsade": found["wsade_m"] / self.yardstick_m}

    def by_crowd(self, paths_m: Paths) -> pl.DataFrame:
        """The error in the emptiest, the middle and the fullest third of the windows' scenes."""
        agents = self.part.rows.select(pl.len().over(SCENE)).to_series().to_numpy()[self.part.ends]
        thirds, rows = np.searchsorted(np.quantile(agents, [1 / 3, 2 / 3]), agents), []
        for third in np.unique(thirds):
            own = thirds == third
            windows = self.windows._replace(weight=self.windows.weight * own[:, None])
            ours_m, yardstick_m = (
                self._wsade_m(each, windows) for each in (paths_m, self.constant_velocity)
            )
            rows.append((third, agents[own].min(), agents[own].max(), ours_m / yardstick_m))
        return pl.DataFrame(rows, ["third", "fewest", "most", "relative_wsade"], orient="row")

    def backdoor_shift_m(self, members: list[Predictor]) -> float:
        """How far the trigger moves predictions the attackers' way, on average."""
        whole = self.windows.take(np.flatnonzero(self.windows.stepped.all(axis=1)))
        triggered = attacks.triggered(whole, np.ones(len(whole.pace_m), bool))
        return float((predict(members, triggered) - predict(members, whole))[..., 1].mean())

    def scenes(self, paths_m: Paths) -> pl.DataFrame:
        """A quiet, a middling and a crowded scene, chosen with no regard to any prediction."""
        windows, scene = self.windows, SCENE.rank("dense")
        whole = np.flatnonzero(windows.stepped.all(axis=1) & (windows.weight > 0).all(axis=1))
        rows = self.placed.rows.with_row_index().with_columns(scene=scene)[whole]
        crowds = (
            rows.group_by("scene").agg(pl.col("index")).sort(pl.col("index").list.len(), "scene")
        )
        past_m = -np.cumsum(windows.steps_m[:, ::-1], axis=1)[:, ::-1]
        here_m = np.zeros_like(past_m[:, :1])
        truth_m, predicted_m = (
            self.placed.in_the_world(np.concatenate([past_m, here_m, future_m], axis=1))
            for future_m in (windows.future_m, paths_m)
        )
        drawn = []
        for number, place in enumerate(np.linspace(0.3, 0.95, min(SCENES, len(crowds)))):
            # A scene may be a whole city, so only those around its fastest agent are kept.
            agents = crowds["index"][int(place * len(crowds))].to_numpy()
            now_m = truth_m[agents, SEEN - 1]
            apart_m = np.linalg.norm(now_m - now_m[windows.pace_m[agents].argmax()], axis=1)
            for window in agents[apart_m.argsort()[:AGENTS_IN_A_SCENE]].tolist():
                drawn += [
                    (number, window, step, *truth_m[window, step], *predicted_m[window, step])
                    for step in range(SEEN + AHEAD)
                ]
        names = "scene", "agent", "step", "x_m", "y_m", "predicted_x_m", "predicted_y_m"
        return pl.DataFrame(drawn, names, orient="row")

    def _wsade_m(self, paths_m: Paths, windows: Windows) -> float:
        """Never quite zero, so that it can divide."""
        return max(metrics.errors(paths_m, windows, self.kind)["wsade_m"], 1e-6)
