"""The formats of traces other than FCD, folders, cleaning, users' readers and the cache."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import typer
from helpers import circling, fcd
from typer.testing import CliRunner

from kerbline import InputError, read_trace
from kerbline.cli import data
from kerbline.world.config import Traffic
from kerbline.world.formats import cache, sumo, trace_of, traces
from kerbline.world.formats.apolloscape import is_apolloscape, read_apolloscape

NGSIM = "Vehicle_ID,Frame_ID,Global_Time,Local_X,Local_Y,Global_X,Global_Y,Location\n"
START = "$node_(0) set X_ 0\n$node_(0) set Y_ 0\n$node_(0) set Z_ 0\n"
OBJECT = "{} {} {} {} 5 0 4 2 1.5 0.25\r\n"  # frame, object, type and x


def track(name, times, x=1000):
    return "".join(f"{name},{time},{x + time},0\n" for time in times)


def taxi(number, latitudes):
    return "".join(
        f"{number},2008-02-02 15:{minute:02}:00,116.4,{latitude}\n"
        for minute, latitude in enumerate(latitudes)
    )


def test_ngsim_is_in_feet_and_milliseconds(saved):
    rows = [
        (7, n, 1_118_846_980_200 + 100 * n, 0, 0, 6_451_000 + 10 * n, 1_873_000) for n in (0, 1)
    ]
    with_header = NGSIM + "".join(",".join(map(str, row)) + ",us-101\n" for row in rows)
    original = "".join(
        f"  {v} {n} 2 {t} 0 0 {x} {y}" + " 0" * 10 + "\n" for v, n, t, _, _, x, y in rows
    )
    for content in (with_header, original):
        found = read_trace(saved(content)).summary()
        assert (found["width_m"], found["duration_s"]) == (3.05, 0.1)
    with pytest.raises(InputError, match="several locations"):
        read_trace(saved(with_header.replace("us-101", "i-80", 1)))


def ngsim(ticks, header="Frame_ID,Global_Time"):
    """Five frames at 100 ft/s. `ticks` is how far Global_Time moves in a frame."""
    rows = (f"7,{n},{1_163_368_300 * ticks / 100 + n * ticks},{10 * n},0,100\n" for n in range(5))
    return f"Vehicle_ID,{header},Local_X,Local_Y,v_Vel\n{''.join(rows)}"


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (ngsim(0.1), {}),
        (ngsim(100_000), {}),
        (ngsim(0, "Frame_ID,Other"), {}),
        (ngsim(0), {"time_column": "Frame_ID"}),
        (ngsim(100, "Other,Global_Time"), {"x_column": "Local_X", "vehicle_column": 1}),
    ],
    ids=["seconds", "microseconds", "frames alone", "frames by name", "columns by name"],
)
def test_ngsims_frames_give_the_unit_of_its_clock(saved, content, options):
    found = read_trace(saved(content), table=options).summary()
    assert (found["width_m"], found["duration_s"]) == (12.19, 0.4)


def test_a_spoilt_ngsim_clock_is_refused(saved):
    with pytest.raises(InputError, match=r"rounded.*Frame_ID"):
        read_trace(saved(ngsim(0)))
    with pytest.raises(InputError, match="times slower"):
        read_trace(saved(ngsim(100_000, "Other,Global_Time")))


def test_interactions_cases_are_played_in_turn(saved):
    rows = (f"{case},1,{ms},{case + ms / 100},0\n" for case in (10, 9) for ms in (100, 600))
    trace = read_trace(saved("case_id,track_id,timestamp_ms,x,y\n" + "".join(rows)))
    assert (trace.names, trace.time_s.tolist()) == (["9/1", "10/1"], [0, 0.5, 2, 2.5])


def test_gps_jitter_at_a_standstill_is_not_taken_for_a_wrong_unit(saved):
    north = np.cumsum([1e-5, -1e-5] * 5 + [5e-3] * 4) + 40
    rows = (f"1,{60 * at},116,{y},{0 if at < 10 else 33}\n" for at, y in enumerate(north))
    assert read_trace(saved("id,time,lon,lat,speed\n" + "".join(rows))).duration_s == 780


@pytest.mark.parametrize(
    "content",
    [
        "track_id,timestamp_ms,agent_type,x,y\nP1,0,pedestrian/bicycle,9,9\n1,0,car,0,0\n1,500,car,5,0",
        "timestep_time;person_id;person_x;person_y;person_lane;person_edge\n"
        "0.00;P1;9;9;;e\n0.00;1;0;0;e_0;\n0.25;;;;;\n0.50;1;5;0;e_0;\n",
        OBJECT.format(3, 2, 3, 9) + OBJECT.format(3, 1, 1, 0) + OBJECT.format(4, 1, 1, 5),
    ],
    ids=["INTERACTION", "SUMO", "ApolloScape"],
)
def test_people_on_foot_are_passed_over(saved, content):
    trace = read_trace(saved(content))
    assert (trace.names, trace.duration_s, trace.summary()["width_m"]) == (["1"], 0.5, 5)
    assert (trace.counts["passed_over"], trace.counts["incomplete"]) == (1, 0)


def test_ns2_nodes_travel_at_their_speed_and_can_be_diverted(saved):
    commands = '$ns_ at 1 "$node_(0) setdest 100 0 10"\n$ns_ at 3.0 "$node_(0) setdest 20 15 5"\n'
    trace = read_trace(saved(f"# a comment\n{START}{commands}", "moves.ns_movements"))
    assert trace.xy_m.tolist() == [[0, 0], [0, 0], [10, 0], [20, 0], [20, 5], [20, 10], [20, 15]]


def test_ns2_from_sumo_gives_back_its_samples(saved):
    commands = "".join(f'$ns_ at {30 + n} "$node_(0) setdest {n * n} 0 {n}"\n' for n in range(4))
    trace = read_trace(saved(START + commands, "moves.tcl"))
    assert (trace.time_s.tolist(), trace.xy_m[:, 0].tolist()) == ([30, 31, 32, 33], [0, 1, 4, 9])
    with pytest.raises(InputError, match="line 7 is cut off"):
        read_trace(saved(START + commands[:-3], "moves.tcl"))


def test_taxis_are_projected_and_cleaned(saved):
    north = 40 + 0.001 * np.arange(8)
    saved("", "taxis/0.txt")
    saved("Beijing, 2008", "taxis/README.txt")
    saved(taxi(1, north) + taxi(1, north[:2]), "taxis/1.txt")
    trace = read_trace(saved(taxi(2, [40, 40, 0, 40, 41, 40, 999]), "taxis/2.txt").parent)
    assert trace.summary()["height_m"] == pytest.approx(7 * 111.03, abs=0.1)
    assert [trace.counts[name] for name in ("duplicates", "outliers", "empty_files")] == [2, 3, 1]


def test_a_vehicle_that_drives_far_is_no_outlier_and_a_long_step_is_not_bridged(saved):
    near = "".join(track(name, range(0, 600, 60)) for name in "abcdef")
    far = (
        track("far", [0, 60, 120], x=50_000)
        + "far,180,53000,0\nfar,240,53100,0\nfar,900,53100,0\nfar,960,53200,0\n"
    )
    trace = read_trace(saved("id,time,x,y\n" + near + far))
    assert trace.continues[-7:].tolist() == [True, True, False, True, False, True, False]
    assert [trace.details()[name] for name in ("outliers", "gaps", "jumps")] == [0, 1, 1]


def test_a_folder_shares_one_clock_unless_its_files_are_separate_recordings(saved):
    folder = saved("id,time,x,y\n" + track("a", range(3)), "days/1.csv").parent
    saved("id,time,x,y\n" + track("a", range(2, 5)), "days/2.csv")
    assert (read_trace(folder).names, read_trace(folder).duration_s) == (["a"], 4)
    saved("id,time,x,y\n" + track("a", range(3), x=2000), "days/2.csv")
    assert read_trace(folder).names == ["1/a", "2/a"]
    assert read_trace(folder).time_s.tolist() == [0, 1, 2, 3, 4, 5]


def test_the_order_of_dates_is_settled_over_a_whole_folder(saved):
    for day in ("01", "02"):
        folder = saved(f"time,lon,lat\n{day}/03/2024 10:00,8,50\n", f"cars/{day}.csv").parent
    with pytest.raises(InputError, match="date_order"):
        read_trace(folder)
    saved("time,lon,lat\n13/03/2024 10:00,8,50\n", "cars/13.csv")
    assert (read_trace(folder).names, read_trace(folder).duration_s) == (
        ["01", "02", "13"],
        12 * 86_400,
    )


def test_apolloscape_keeps_every_object(saved):
    path = saved(OBJECT.format(9, 2, 3, 1.5) + 2 * OBJECT.format(8, 4, 5, 7), "one.txt")
    assert is_apolloscape(path)
    assert not is_apolloscape(saved("id,time,x,y\n" + track("a", [0])))
    assert read_apolloscape(path).rows() == [
        ("one", 8, 4, 5, 7, 5, 4, 2, 0.25),
        ("one", 9, 2, 3, 1.5, 5, 4, 2, 0.25),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (OBJECT.format(1, 1, 1, "nan"), "missing or NaN"),
        (OBJECT.format(1, 1, 1, ""), "missing or NaN"),
        (OBJECT.format(1, 1, 1, "1 1"), "more than 10"),
        (OBJECT.format(1, 1, 6, 0), "type 6"),
        (OBJECT.format(1.5, 1, 1, 0), "whole number"),
        (OBJECT.format(0, 1, 1, 3), "twice"),
    ],
)
def test_a_wrong_apolloscape_row_is_named(saved, row, cause):
    with pytest.raises(InputError, match=rf"bad\.txt: line 3.*{cause}"):
        read_apolloscape(saved(OBJECT.format(0, 1, 1, 0) + "\n" + row, "bad.txt"))


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def read(path): return [dict(id=7, time=t, x=9 * t, y=0) for t in (0, 1)]", None),
        ("def read(path): return dict(id=[7, 7], time=[0, 1], x=[0, 9.0], y=[0, 0])", None),
        ("def read(path): return 1 / 0", "gave no table. ZeroDivisionError"),
        ("def read(path): return None", "no column for the time"),
        ("read = 3", "cannot be called"),
        ("other = print", "has no 'read'"),
        ("import absent_library", "Cannot import.*absent_library"),
        (None, "no module 'my_reader'"),
    ],
)
def test_a_users_reader_is_found_in_the_working_directory(saved, monkeypatch, code, cause):
    path = saved(code or "", "my_reader.py" if code else "other.py")
    monkeypatch.chdir(path.parent)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    sys.modules.pop("my_reader", None)
    traffic = Traffic(trace=str(path), reader="my_reader:read")
    if cause is None:
        assert trace_of(traffic).xy_m.tolist() == [[0, 0], [9, 0]]
    else:
        with pytest.raises(InputError, match=cause):
            trace_of(traffic)


@pytest.fixture
def parses(monkeypatch):
    calls, read = [], traces._read
    monkeypatch.setattr(traces, "_read", lambda *given: calls.append(given) or read(*given))
    return calls


def test_a_trace_is_parsed_again_only_if_it_or_the_options_changed(saved, parses):
    path = saved(taxi(1, [40, 40.001]))
    first, again = read_trace(path), read_trace(path)
    assert len(parses) == 1
    assert (again.summary(), again.details()) == (first.summary(), first.details())
    assert again.as_written(again.xy_m[1]) == pytest.approx([116.4, 40.001], abs=1e-9)
    assert read_trace(path, "metres").summary()["height_m"] == 0
    assert read_trace(saved(taxi(1, [40, 40.002]))).summary()["height_m"] == pytest.approx(
        222, abs=1
    )


def test_a_damaged_or_unwritable_cache_does_no_harm(saved, trace_cache, monkeypatch):
    path = saved(fcd(circling(2, 5)), "t.xml")
    with ThreadPoolExecutor(4) as pool:
        expected, *others = pool.map(lambda _: read_trace(path).xy_m.tolist(), range(8))
    assert others == [expected] * 7
    (entry,) = trace_cache.iterdir()
    stored = entry.read_bytes()
    for damaged in (
        b"",
        stored[:-50],
        stored.replace(np.float64(expected[3][0]).tobytes(), bytes(8)),
    ):
        entry.write_bytes(damaged)
        assert read_trace(path).xy_m.tolist() == expected
    monkeypatch.setenv("KERBLINE_CACHE_DIR", str(path))
    assert read_trace(path).xy_m.tolist() == expected


def test_the_cache_is_bounded(saved, trace_cache, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 4000)
    for seconds in range(2, 8):
        read_trace(saved(fcd(circling(2, seconds)), "t.xml"))
    assert 0 < sum(entry.stat().st_size for entry in trace_cache.iterdir()) <= 4000


@pytest.mark.skipif(not find_spec("sumo"), reason="the sumo extra is not installed")
def test_a_scenario_is_run_without_writing_beside_it(saved, parses):
    routes = '<routes><flow id="f" end="9" number="{}"><route edges="A0B0"/></flow></routes>'
    folder = saved(routes.format(2), "city/cars.xml").parent
    saved(
        '<additional><inductionLoop id="d" lane="A0B0_0" pos="9" file="d.xml"/></additional>',
        "city/more.xml",
    )
    generate = [sumo._home() / "bin" / "netgenerate", "--grid", "--grid.number=2", "-o", "net.xml"]
    subprocess.run(generate, cwd=folder, check=True, capture_output=True)
    options = {"net-file": "net.xml", "route-files": "cars.xml", "additional-files": "more.xml"}
    options |= {"tripinfo-output": folder / "trips.xml", "log": "log.txt", "output.format": "csv"}
    listed = "".join(f'<{name} value="{value}"/>' for name, value in options.items())
    scenario = saved(f"<configuration>{listed}</configuration>", "city/run.sumocfg")
    before = set(folder.iterdir())
    assert read_trace(scenario).names == read_trace(scenario).names == ["f.0", "f.1"]
    assert (set(folder.iterdir()), len(parses)) == (before, 1)
    saved(routes.format(3), "city/cars.xml")
    assert len(read_trace(scenario).names) == 3
    saved(routes.format(3).replace("A0B0", "nowhere"), "city/cars.xml")
    with pytest.raises(InputError, match=r"SUMO stopped.*nowhere"):
        read_trace(folder)


def test_a_scenario_without_sumo_names_the_extra(saved, monkeypatch):
    monkeypatch.setattr(sumo, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r'pip install "kerbline\[sumo\]"'):
        read_trace(saved("<configuration/>", "run.sumocfg"))


def test_the_command_takes_options_and_draws_a_map(saved):
    app, path = typer.Typer(), saved("who,time,x,y\n" + track("a", range(3)))
    app.command()(data.trace)
    picture = path.with_suffix(".png")
    options = ["--json", "--vehicle-column", "who", "--length-unit", "ft", "--map", str(picture)]
    facts = json.loads(CliRunner().invoke(app, [str(path), *options]).stdout)
    assert (facts["width_m"], facts["coordinates"], facts["area_centre"]) == (
        0.61,
        "feet",
        [1001, 0],
    )
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "vehicles", "samples"),
    [
        ("NGSIM_peachtree.csv", 162, 5000 - 19),
        ("interaction_tracks.csv", 2, 170),
        ("xml2csv_semicolon.csv", 800, 30_040),
        ("vanemo.tcl", 3, 244),
        ("tdrive", 4, 3638 - 183 - 1),
    ],
)
def test_public_traces_are_read_whole(real_traces, name, vehicles, samples):
    trace = read_trace(Path(real_traces, name))
    assert (len(trace.names), len(trace.time_s)) == (vehicles, samples)
