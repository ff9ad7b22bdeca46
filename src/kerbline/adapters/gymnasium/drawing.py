"""Frames of a map of the area."""

import numpy as np
from jaxtyping import UInt8
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from kerbline.adapters.gymnasium.system import Marks

SIZE_IN, DOTS_PER_IN = (6.4, 4.8), 100
PANEL = (0.1, 0.1, 0.615, 0.82)


class Map:
    """The axes and the legend are drawn once, and each frame adds its marks to a copy."""

    def __init__(self, side_m: float, marks: list[Marks]) -> None:
        figure = Figure(SIZE_IN, DOTS_PER_IN)
        self._canvas, panel = FigureCanvasAgg(figure), figure.add_axes(PANEL)
        panel.set(xlim=(0, side_m), ylim=(0, side_m), xlabel="East (m)", ylabel="North (m)")
        self._clock = panel.set_title("")
        self._layers = [
            panel.scatter([], [], color=colour, marker=marker, label=label)
            for label, _, colour, marker in marks
        ]
        panel.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        self._canvas.draw()
        self._background = self._canvas.copy_from_bbox(figure.bbox)

    def frame(self, marks: list[Marks], time_s: float) -> UInt8[np.ndarray, "480 640 3"]:
        self._canvas.restore_region(self._background)
        self._clock.set_text(f"{time_s:.2f} s")
        for layer, kind in zip(self._layers, marks, strict=True):
            layer.set_offsets(kind.xy_m)
        for artist in (*self._layers, self._clock):
            artist.draw(self._canvas.get_renderer())
        return np.array(self._canvas.buffer_rgba())[..., :3].copy()
