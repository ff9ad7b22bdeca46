"""Progress bars, on stderr."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from kerbline.experiment.folder import Run
from kerbline.experiment.jobs import Failure, Outcome
from kerbline.experiment.plan import Cell
from kerbline.findings import DIVERGED


class Bars(Progress):
    """A bar for the run and one for each cell in hand. A finished cell leaves a line."""

    def __init__(self, run: Run, done: int, quiet: bool) -> None:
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
        self.experiment, self.done, self.cells = run.experiment, done, len(run.experiment.cells)
        self.console.print(
            f"Resuming {run.path}: {done} cells done" if done else f"Writing {run.path}"
        )
        self.overall = self.add_task("All cells", total=self.cells, completed=done)
        self.in_hand: dict[Cell, TaskID] = {}

    def show(self, cell: Cell, fraction: float) -> None:
        if cell not in self.in_hand:
            self.in_hand[cell] = self.add_task(self._name(cell), total=1.0)
        self.update(self.in_hand[cell], completed=fraction)

    def finish(self, cell: Cell, outcome: Outcome) -> None:
        if cell in self.in_hand:
            self.remove_task(self.in_hand.pop(cell))
        self.done += 1
        self.update(self.overall, completed=self.done)
        if isinstance(outcome, Failure):
            ending = f"failed. {outcome.cause}"
        else:
            word = "diverged" if DIVERGED in outcome.result.metrics else "done"
            ending = f"{word} in {outcome.seconds:.0f} s"
        self.console.print(f"[{self.done}/{self.cells}] {self._name(cell)}: {ending}")

    def _name(self, cell: Cell) -> str:
        point = self.experiment.points[cell.point].label
        return ", ".join(filter(None, [cell.method, f"seed {cell.seed}", point]))
