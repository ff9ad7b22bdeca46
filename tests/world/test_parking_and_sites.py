import json

import numpy as np
import pytest
import typer
from helpers import circling, fcd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from kerbline import InputError, read_trace
from kerbline.cli import data
from kerbline.world.city import built_in_city, traced_city
from kerbline.world.config import Grid, SiteTable, StayTable, Traffic
from kerbline.world.formats.parking import read_stays
from kerbline.world.formats.sites import read_sites, sites_in_area

SENSORS = """BayId,ArrivalTime,DepartureTime,DurationSeconds,Vehicle Present
1,12/14/2013 11:50:00 AM,12/14/2013 12:00:30 PM,600,True
1,12/14/2013 11:50:00 AM,12/14/2013 12:00:30 PM,600,True
1,12/14/2013 12:00:30 PM,12/14/2013 01:00:00 PM,3540,False
2,01/02/2013 11:59:00 PM,01/03/2013 12:01:00 AM,120,TRUE
3,01/02/2013 11:59:00 PM,,0,True
"""
EVENTS = """Where,Which,What,When
A,1,Vacated,13/02/2016 12:20:00 PM
A,1,Arrival,13/02/2016 11:50:00 AM
A,1,Overstay,13/02/2016 12:10:00 PM
B,1,Arrival,13/02/2016 12:00:00 PM
B,1,Arrival,13/02/2016 01:00:00 PM
B,1,Vacated,13/02/2016 01:01:00 PM
"""
STOPS = """<stops>
<stopinfo id="a" parking="1" started="10.00" ended="70.00" parkingArea="p"/>
<stopinfo id="b" parking="true" started="00:01:00" ended="01:01:00"/>
<stopinfo id="c" parking="1" started="10.00" ended="-1" parkingArea="p"/>
<stopinfo id="d" parking="1" started="10.00" ended="40.00" busStop="s"/>
<stopinfo id="e" parking="0" started="10.00" ended="40.00"/>
</stops>"""
DEGREES = "id,time,lon,lat\n" + "".join(f"a,{t},11,{45 + t * 1e-4}\n" for t in range(21))


def test_vacancies_are_never_stays_and_timestamps_outrank_durations(saved):
    stays = read_stays(saved(SENSORS))
    assert stays.duration_s.tolist() == [120, 630]
    assert stays.reasons == {"vacancies": 1, "repeats": 1, "without a length": 1}
    assert stays.summary() == {"stays": 2, "median_stay_s": 375, "dropped": 3}


def test_durations_take_their_unit_and_an_unknown_status_can_be_named(saved):
    path = saved("Duration (min);Status\n1,5;belegt\n30;frei\n")
    assert read_stays(path, StayTable(occupied_value="Belegt")).duration_s.tolist() == [90]


def test_the_command_reads_events_in_columns_that_the_user_names(saved):
    app = typer.Typer()
    app.command()(data.parking)
    options = "--lot-column where --bay-column which --event-column what --time-column when --json"
    assert json.loads(CliRunner().invoke(app, [str(saved(EVENTS)), *options.split()]).stdout) == {
        "stays": 2,
        "median_stay_s": (1800 + 60) / 2,
        "dropped": 2,
        "dropped_as": {"other events": 1, "unpaired events": 1},
    }


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10_000))
def test_a_shuffled_log_gives_back_its_stays(saved, seed):
    rng = np.random.default_rng(seed)
    stays_s, gaps_s = rng.integers(1, 50, (3, 4)), rng.integers(0, 2, (3, 4))
    left_s = np.cumsum(stays_s + gaps_s, axis=1)
    rows = [
        f"{bay},{event},{time}\n"
        for event, times in (("Arrival", left_s - stays_s), ("Vacated", left_s))
        for (bay, _), time in np.ndenumerate(times)
    ]
    stays = read_stays(saved("bay,event,time\n" + "".join(rng.permutation(rows))))
    assert (stays.duration_s.tolist(), stays.dropped) == (sorted(stays_s.flat), 0)


def test_a_state_that_is_reported_again_does_not_restart_a_stay(saved):
    log = "bay,status,time\n1,Present,0\n1,Present,60\n1,Unoccupied,100\n1,Unoccupied,160\n"
    assert read_stays(saved(log)).duration_s.tolist() == [100]


@pytest.mark.parametrize(
    ("content", "duration_s", "reasons"),
    [
        ("Entry Date;Entry Time;Exit Date;Exit Time\n1.1.2024;10:00;3.1.2024;11:00", [176_400], {}),
        ("arrival,departure\n11:00 PM,1:00 AM\n9:00,9:30", [1800, 7200], {}),
        ("start,end\n9,5\n0,5", [5], {"without a length": 1}),
        (
            "start,end\n2024-01-01,9999-12-31\n2024-01-01,2024-01-02",
            [86_400],
            {"longer than a year": 1},
        ),
        ("status,stay in hrs\nyes,1\n,2\nno,3", [3600], {"without a status": 1, "vacancies": 1}),
        ("bay,start,end\n1,0,5\nExported by the city", [5], {}),
        ("bay,event,time\n(number),(text),\n1,in,0\n\uff11,out,5\nExported by the city", [5], {}),
        (
            "lot,bay,event,time\nA,1,in,0\nA,1,out,5\n,1,in,1\n,1,out,9\nA,1,in,",
            [5],
            {"events without a place or a time": 3},
        ),
        (
            "bay,event,time\n1,in,0\n1,out,0\n1,in,50\n1,out,50\n1,in,60\n1,in,70\n1,out,70\n1,out,90",
            [10, 20],
            {"without a length": 2},
        ),
    ],
    ids=["dates", "overnight", "backwards", "open", "blank", "footer", "notes", "holes", "brief"],
)
def test_untidy_stays_are_read_or_counted(saved, content, duration_s, reasons):
    stays = read_stays(saved(content))
    assert (stays.duration_s.tolist(), stays.reasons) == (duration_s, reasons)


def test_lots_that_share_bay_numbers_must_be_told_apart(saved):
    rows = (
        f"{lot},1,{event},{100 * turn + 10 * lot + later_s}\n"
        for turn in range(30)
        for lot in (1, 2)
        for event, later_s in (("in", 0), ("out", 50))
    )
    path = saved("site,bay,event,time\n" + "".join(rows))
    with pytest.raises(InputError, match=r"30 of its 60 arrivals.*lot_column"):
        read_stays(path)
    assert read_stays(path, StayTable(lot_column="site")).duration_s.tolist() == [50] * 60


def test_only_parked_cars_count_in_sumos_stops(saved):
    stays = read_stays(saved(STOPS, "stops.xml"))
    assert stays.duration_s.tolist() == [60, 3600]
    assert stays.reasons == {"unfinished": 1, "bus stops": 1, "halts on the road": 1}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (STOPS[:-9], "cut off"),
        (STOPS.replace("id=", 'trainStop="s" id='), "no parking stays.*bus stops: 5"),
        ("<fcd-export/>", "no <stopinfo>"),
        ("BayCount,Latitude,Longitude,LotCode\n4,-35.3,149.1,102\n", "no stays.*'BayCount'"),
        (EVENTS, "bay_column, event_column and time_column"),
        (SENSORS.replace("False", "Maybe"), "line 4: the status 'Maybe'"),
        (SENSORS.replace("12/14", "12/11"), "date_order"),
        ("bay,event,time\n1,kommt,0\n1,geht,5\n", "'geht', 'kommt'.*occupied_value"),
        ("bay,event,time\n1,in,0\n1,out,5\n1,Late departure,9\n", "line 4: the event 'Late dep"),
    ],
    ids=range(9),
)
def test_a_file_without_clear_stays_is_refused(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_stays(saved(content))


def test_public_parking_files_match_their_descriptions(real_traces):
    folder = real_traces.parent / "parking"
    stays = read_stays(folder / "melbourne_2019.csv")
    assert (len(stays.duration_s), stays.reasons) == (7500, {"vacancies": 7500})
    assert read_stays(folder / "melbourne_2013.csv").duration_s.tolist() == [91, 2207, 3314]
    assert read_sites(folder / "act_lots.csv", None).shape == (456, 2)


def test_sites_in_degrees_land_on_the_traces_own_samples(saved):
    trace = read_trace(saved(DEGREES, "trace.csv"))
    for header in ("Latitude,Longitude,BayCount", "y,x,spaces"):
        sites_m = read_sites(saved(f"{header}\n45.0003,11,2\n45.1,11,0\n45.002,11,1\n"), trace)
        assert sites_m == pytest.approx(trace.xy_m[[3, 3, 20]], abs=1e-6)


def test_sites_count_from_the_areas_corner_and_those_outside_go(saved):
    trace = read_trace(saved(fcd(circling(centre=(5000, 7000))), "t.xml"))
    city = traced_city(Traffic(area_centre=(5000, 7000)), trace)
    assert sites_in_area(saved("x,y\n5000,7100\n5300,7000\n"), trace, city).tolist() == [[250, 350]]
    with pytest.raises(InputError, match="nearest is 50 m outside"):
        sites_in_area(saved("x,y\n5300,7000\n"), trace, city)


def test_with_no_trace_sites_in_degrees_are_centred_and_two_tables_keep_in_step(saved):
    city = built_in_city(Traffic(vehicles=1, grid=Grid(duration_s=5)), 0)
    first, second = saved("lon,lat\n11,45\n", "1.csv"), saved("lon,lat\n11,45.001\n", "2.csv")
    assert sites_in_area(first, None, city)[0] == pytest.approx([250, 250])
    assert sites_in_area(second, None, city, beside=first)[0] == pytest.approx(
        [250, 361.13], abs=0.01
    )


@pytest.mark.parametrize(
    ("trace", "sites", "cause"),
    [
        (fcd(circling()), "lon,lat\n11,45\n", "in degrees, but the trace is in metres"),
        (fcd(circling()), "x,y\n11.34567,44.49876\n", "may be degrees or metres"),
        (fcd(circling()), "x,y\n500,500\n", "km from the trace"),
        (DEGREES, "x,y\n500,500\n", "in metres, but the trace is in degrees"),
        (DEGREES, "lon,lat\n45,11\n", "km from the trace"),
        (DEGREES, "lon,lat\n11,45\n45,111\n", "line 3.*no longitude and latitude"),
        (DEGREES, "lon,lat\n11,45\n11,\n", "line 3.*missing"),
        (DEGREES, "lon,lat,bays\n11,45,1e12\n", "1 to 1,000,000"),
    ],
    ids=range(8),
)
def test_sites_in_another_frame_are_refused(saved, trace, sites, cause):
    with pytest.raises(InputError, match=cause):
        read_sites(saved(sites), read_trace(saved(trace, "trace")), SiteTable())
