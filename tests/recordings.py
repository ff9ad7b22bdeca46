"""Small recordings in ApolloScape's columns, whose contents are known."""

import numpy as np
import polars as pl

COLUMNS = ("frame", "object", "kind", "x_m", "y_m", "length_m", "width_m", "heading_rad")
QUICK = {
    "traffic.vehicles": 10,
    "traffic.grid.duration_s": 100,
    "federation.rounds": 50,
    "federation.per_round": 5,
    "central.steps": 300,
}


def table(rows):
    """From (frame, object, kind, x, y), with a fixed box."""
    full = [(*row[:3], float(row[3]), float(row[4]), 4.0, 2.0, 0.0) for row in rows]
    return pl.DataFrame(full, COLUMNS, orient="row").with_columns(recording=pl.lit("only"))


def wandering(seed, agents=8, frames=40):
    """Agents on arcs, seen through noise: both are things that constant velocity gets wrong."""
    rng, rows = np.random.default_rng(seed), []
    for agent in range(agents):
        angle = rng.uniform(0, 7) + rng.normal(0, 0.08) * np.arange(frames)
        path = np.cumsum(rng.uniform(0.3, 3) * np.exp(1j * angle)) + 40 * rng.normal(size=2) @ [
            1,
            1j,
        ]
        path += rng.normal(0, 0.1, (frames, 2)) @ [1, 1j]
        rows += [(t, agent, 1 + agent % 5, at.real, at.imag) for t, at in enumerate(path)]
    return table(sorted(rows))


def write(path, rows):
    lines = (
        f"{frame} {agent} {kind} {x:.3f} {y:.3f} 38 {length} {width} 1.5 {heading}\r\n"
        for frame, agent, kind, x, y, length, width, heading in rows.select(COLUMNS).rows()
    )
    path.write_bytes("".join(lines).encode())
    return path
