"""Built-in traffic: a street grid with lanes, turns, signals and car following.

The grid wraps round: when a car leaves by one edge, a new one enters by the opposite edge, so
vehicles come and go while their number stays fixed.
"""

import numpy as np
from jaxtyping import Float

from kerbline.errors import InputError
from kerbline.world.config import Grid
from kerbline.world.trace import Trace

STEP_S = 0.5
WARM_UP_S = 30.0
LANE_WIDTH_M = 3.5
CAR_LENGTH_M = 5.0
ALL_RED_S = 3.0
HEADINGS = np.array([[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]])  # each left of the last

# The intelligent driver model (Treiber, Hennecke and Helbing, 2000).
ACCELERATION_M_S2 = 1.5
BRAKING_M_S2 = 2.0
HEADWAY_S = 1.2
STANDSTILL_GAP_M = 2.0

Cars = Float[np.ndarray, "cars"]


def advance(speed: Cars, acceleration: Cars, step_s: float) -> tuple[Cars, Cars]:
    """Eqs. 1-2: distance covered and new speed. Braking ends at a standstill."""
    acceleration = np.maximum(acceleration, -speed / step_s)
    return speed * step_s + acceleration * step_s**2 / 2, speed + acceleration * step_s


def follow(speed: Cars, desired: Cars, gap_m: Cars, speed_ahead: Cars | float) -> Cars:
    """The acceleration of a driver with an obstacle `gap_m` ahead."""
    closing_m = speed * (speed - speed_ahead) / (2 * np.sqrt(ACCELERATION_M_S2 * BRAKING_M_S2))
    wanted_m = STANDSTILL_GAP_M + np.maximum(speed * HEADWAY_S + closing_m, 0)
    crowding = wanted_m / np.maximum(gap_m, 0.01)
    return ACCELERATION_M_S2 * (1 - (speed / desired) ** 4 - crowding**2)


class Streets:
    """The cars on the grid. Traffic keeps to the right."""

    def __init__(self, grid: Grid, cars: int, side_m: float, rng: np.random.Generator) -> None:
        self.grid, self.side_m, self.rng = grid, side_m, rng
        self.block_m = side_m / grid.streets
        self.junction_m = grid.lanes * LANE_WIDTH_M + CAR_LENGTH_M / 2  # stop line to centre
        places = (4, grid.streets, grid.lanes, int(side_m / (3 * CAR_LENGTH_M)))
        if self.block_m < 4 * self.junction_m or cars > np.prod(places):
            raise InputError(
                f"{grid.streets} streets each way and {cars} vehicles do not fit in {side_m:g} m. "
                "Change traffic.grid.streets, traffic.vehicles or traffic.area_side_m."
            )
        taken = rng.choice(np.prod(places), cars, replace=False)
        self.heading, street, lane, place = np.unravel_index(taken, places)
        self.offset_m = (lane + 0.5) * LANE_WIDTH_M
        forward, right = HEADINGS[self.heading], HEADINGS[self.heading - 1]
        self.xy_m = (
            np.abs(forward) * ((place + 0.5) * side_m / places[3])[:, None]
            + np.abs(right) * ((street + 0.5) * self.block_m)[:, None]
            + right * self.offset_m[:, None]
        )
        self.desired = rng.uniform(*grid.speed_m_s, cars)
        self.speed = np.zeros(cars)
        self.turn = self._choose_turns(cars)
        self.signal_offset_s = rng.uniform(0, grid.signal_cycle_s, (grid.streets, grid.streets))

    def step(self, time_s: float) -> None:
        along_m, lane = self._locate(self.xy_m, self.heading)
        ahead = self._car_ahead(along_m, lane)
        gap_m = self.side_m - (along_m - along_m[ahead]) % self.side_m - CAR_LENGTH_M
        acceleration = np.minimum(
            follow(self.speed, self.desired, gap_m, self.speed[ahead]),
            follow(self.speed, self.desired, self._red_light_m(along_m, time_s), 0.0),
        )
        moved_m, self.speed = advance(self.speed, acceleration, STEP_S)
        self.xy_m = self.xy_m + HEADINGS[self.heading] * moved_m[:, None]
        # A car turns where its lane crosses the lane that it joins.
        corner_m = (self.block_m / 2 + self.turn * self.offset_m - along_m) % self.block_m
        for car in np.flatnonzero((corner_m < moved_m) & (self.turn != 0)).tolist():
            self._turn_if_clear(car, moved_m[car] - corner_m[car])
        mid_block = -along_m % self.block_m < moved_m
        self.turn[mid_block] = self._choose_turns(mid_block.sum())

    def _choose_turns(self, cars: int) -> np.ndarray:
        """1 for left, -1 for right and 0 for straight on."""
        turning = self.rng.random(cars) < self.grid.turn_probability
        return turning * (2 * self.rng.integers(2, size=cars) - 1)

    def _locate(self, xy_m: np.ndarray, heading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distance along the lane, and a number that identifies the lane."""
        along_m = (xy_m * HEADINGS[heading]).sum(-1) % self.side_m
        across_m = (xy_m * np.abs(HEADINGS[heading - 1])).sum(-1)
        return along_m, 4 * np.floor(across_m + 1e-3) + heading

    @staticmethod
    def _car_ahead(along_m: Cars, lane: Cars) -> np.ndarray:
        order = np.lexsort((along_m, lane))
        lanes = lane[order]
        rearmost = order[np.searchsorted(lanes, lanes)]
        ahead = np.empty_like(order)
        ahead[order] = np.where(np.diff(lanes, append=np.inf) == 0, np.roll(order, -1), rearmost)
        return ahead

    def _red_light_m(self, along_m: Cars, time_s: float) -> Cars:
        """Distance to the next stop line, if it shows red and the car can still stop."""
        line_m = (self.block_m / 2 - self.junction_m - along_m) % self.block_m
        centre_m = self.xy_m + HEADINGS[self.heading] * (line_m + self.junction_m)[:, None]
        column, row = (centre_m % self.side_m // self.block_m).astype(int).T
        half_s = self.grid.signal_cycle_s / 2
        clock_s = time_s + self.signal_offset_s[column, row] + self.heading % 2 * half_s
        red = clock_s % (2 * half_s) > half_s - ALL_RED_S
        return np.where(red & (self.speed**2 <= 4 * BRAKING_M_S2 * line_m), line_m, np.inf)

    def _turn_if_clear(self, car: int, past_corner_m: float) -> None:
        heading = (self.heading[car] + self.turn[car]) % 4
        xy_m = self.xy_m[car] + past_corner_m * (HEADINGS[heading] - HEADINGS[self.heading[car]])
        own_along_m, own_lane = self._locate(xy_m, heading)
        along_m, lane = self._locate(self.xy_m, self.heading)
        apart_m = np.abs((along_m - own_along_m + self.side_m / 2) % self.side_m - self.side_m / 2)
        room_m = CAR_LENGTH_M + HEADWAY_S * np.maximum(self.speed, self.speed[car])
        if not np.any((lane == own_lane) & (apart_m < room_m)):
            self.xy_m[car], self.heading[car] = xy_m, heading
        self.turn[car] = 0


def simulate_grid(grid: Grid, cars: int, side_m: float, rng: np.random.Generator) -> Trace:
    """A trace in which exactly `cars` vehicles are inside the square at every moment."""
    streets = Streets(grid, cars, side_m, rng)
    vehicle, seen = np.arange(cars), cars
    samples = []
    for time_s in np.arange(-WARM_UP_S, grid.duration_s + STEP_S / 2, STEP_S):
        streets.step(time_s)
        last_xy_m, streets.xy_m = streets.xy_m, streets.xy_m % side_m
        left = (last_xy_m != streets.xy_m).any(axis=1)
        if time_s > 0:
            samples.append((vehicle[left], np.full(left.sum(), time_s), last_xy_m[left]))
            vehicle = np.where(left, seen + np.cumsum(left) - 1, vehicle)
            seen += left.sum()
        if time_s >= 0:
            samples.append((vehicle, np.full(cars, time_s), streets.xy_m))
    columns = (np.concatenate(column) for column in zip(*samples, strict=True))
    return Trace.from_samples([f"car{number}" for number in range(seen)], *columns)
