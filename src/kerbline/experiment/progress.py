"""Progress bars, on stderr."""

from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from kerbline.experiment.spec import Cell, Experiment
from kerbline.findings import DIVERGED


class Bars(Progress):
    """A bar for the run and one for each cell in hand. A finished cell leaves a line."""

    def __init__(self, experiment: Experiment, already_done: int, quiet: bool) -> None:
        super().__init__(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.percentage:3.0f}%"),
            TimeElapsedColumn(),
            console=Console(
                stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True
            ),
            transient=True,
            redirect_stdout=False,
        )
        self.experiment, self.done, self.cells = experiment, already_done, len(experiment.cells)
        self.overall = self.add_task("All cells", total=self.cells, completed=already_done)
        self.in_hand: dict[Cell, TaskID] = {}

    def show(self, cell: Cell, fraction: float) -> None:
        if cell not in self.in_hand:
            self.in_hand[cell] = self.add_task(self._name(cell), total=1.0)
        self.update(self.in_hand[cell], completed=fraction)

    def finish(self, cell: Cell, result: dict[str, Any]) -> None:
        self.remove_task(self.in_hand.pop(cell))
        self.done += 1
        self.update(self.overall, completed=self.done)
        outcome = "diverged" if DIVERGED in result["metrics"] else "done"
        self.console.print(
            f"[{self.done}/{self.cells}] {self._name(cell)}: {outcome} in {result['seconds']:.0f} s"
        )

    def _name(self, cell: Cell) -> str:
        point = self.experiment.points[cell.point].label
        return ", ".join(filter(None, [cell.method, f"seed {cell.seed}", point]))
