"""Tables as people save them. Traces stand in for every kind, since all share one reader."""

import gzip
import io
import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kerbline import InputError, read_trace
from kerbline.world.formats import files, sources

HEADER = "vehicle,time,x,y\n"
ROWS = ["b,0,1000.5,20\n", "b,1,1010.25,20\n", "a,0,1100,70.5\n", "a,1.5,1100,80\n"]
CLEAN = HEADER + "".join(ROWS)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = [("a", 0, 1100, 70.5), ("a", 1.5, 1100, 80), ("b", 0, 1000.5, 20), ("b", 1, 1010.25, 20)]


def rows_of(trace):
    names = [trace.names[number] for number in trace.vehicle]
    return list(zip(names, trace.time_s, *trace.xy_m.T, strict=True))


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def timed(*times):
    return HEADER + "".join(f'a,"{time}",{1000 + at},0\n' for at, time in enumerate(times))


FORMS = {
    "clean.csv": CLEAN,
    "european.csv": EUROPEAN,
    "thousands.csv": EUROPEAN.replace(";1100", ";1.100").replace(";10", ";1.0"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "aligned.txt": "".join(f"  {line}\n" for line in CLEAN.replace(",", "   ").splitlines()),
    "savetxt.txt": "# " + CLEAN.replace(",", " "),
    "marked.csv": CLEAN.encode("utf-8-sig"),
    "wide.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows.csv": CLEAN.replace("\n", "\r\n"),
    "names.csv": CLEAN.replace(HEADER, " Vehicle ID , TIME (s),X [m],y_m\n"),
    "blank rows.csv": CLEAN.replace("\n", "\n\n,,,\n"),
    "title.csv": "Vehicle time and x of 2024, by id\n\nsep=,\n" + CLEAN,
    "unsorted.csv": HEADER + "".join(reversed(ROWS)),
    "joined.csv": HEADER + "".join(ROWS[:2]) + HEADER + "".join(ROWS[2:]) + "Total,2.5,4210,190\n",
    "notes.csv": "note," + HEADER + "".join(f'"two\nlines, ""quoted""",{row}' for row in ROWS),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "[1].parquet": parquet(pl.read_csv(CLEAN.encode())),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_table_reads_alike(saved, name):
    assert rows_of(read_trace(saved(FORMS[name], name))) == EXPECTED


@pytest.mark.parametrize("name", ["notes.csv", "european.csv", "aligned.txt", "[1].parquet"])
def test_a_table_read_in_many_chunks_reads_alike(saved, monkeypatch, name):
    monkeypatch.setattr(sources, "CHUNK_CHARACTERS", 40)
    monkeypatch.setattr(sources, "CHUNK_ROWS", 3)
    assert rows_of(read_trace(saved(FORMS[name], name))) == EXPECTED


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(
        [
            "%Y-%m-%d %H:%M:%S",
            "%Y-%m-%dT%H:%M:%S.000Z",
            "%Y/%m/%d %H:%M:%S",
            "%d/%m/%Y %H:%M:%S",
            "%m/%d/%Y %I:%M:%S %p",
            "%d.%m.%y %H:%M:%S",
            "%d-%b-%Y %H:%M:%S",
            "%A, %B %d, %Y %I:%M:%S %p",
            "%Y%m%d%H%M%S",
            "%Y%m%dT%H%M%SZ",
            "%a %b %d %H:%M:%S %Y",
        ]
    ),
)
def test_any_spelling_of_a_date_gives_its_moment(saved, start, pattern):
    start = start.replace(microsecond=0, tzinfo=UTC)
    moments = [start + timedelta(hours=150 * step) for step in range(5)]
    trace = read_trace(saved(timed(*(moment.strftime(pattern) for moment in moments))))
    assert trace.time_s.tolist() == [moment.timestamp() for moment in moments]


@pytest.mark.parametrize(
    ("content", "options", "time_s"),
    [
        (timed("2024-03-31T01:59:00+01:00", "2024-03-31T03:01:00+02:00"), {}, 120),
        (timed("11:59:30 AM", "12:00:30 PM"), {}, 60),
        (timed("23:59:59", "1:00:00:01"), {}, 2),
        (timed(1_700_000_000_000, 1_700_000_000_500), {}, 0.5),
        (timed(202401011059, 202401011101), {}, 120),
        (timed("0 days 23:59:59", "1 day, 0:00:01"), {}, 2),
        (
            "id,gps_date,gps_time,x,y\n1,2024-01-31,9:00,999,0\n1,2024-02-01,8:00,999,1\n",
            {},
            82_800,
        ),
        (timed(100, 300), {"time_unit": "ms"}, 0.2),
        (timed("01/02/2024 10:00", "01/02/2024 10:05"), {}, 300),
        (timed("01.02.2024", "02.02.2024"), {}, 86_400),
        (timed("01.02.2024", "02.02.2024"), {"date_order": "month-first"}, 31 * 86_400),
        (timed("01/02/2024", "02/02/2024"), {"date_order": "day-first"}, 86_400),
        (timed("01/02/2024", "02/02/2024"), {"date_order": "month-first"}, 31 * 86_400),
        ("id,date,time,x,y\n1,2024-01-31,23:59:00,999,0\n1,2024-02-01,00:01:00,999,1\n", {}, 120),
        (
            parquet(
                pl.read_csv(
                    timed("2024-01-01 00:00:00", "2024-01-01 00:00:09").encode(),
                    try_parse_dates=True,
                )
            ),
            {},
            9,
        ),
    ],
    ids=range(15),
)
def test_times_keep_their_distance(saved, content, options, time_s):
    assert read_trace(saved(content), table=options).duration_s == pytest.approx(time_s)


def test_columns_and_units_can_be_named_or_numbered(saved):
    names = {"vehicle_column": "wer", "time_column": "wann", "x_column": "p", "y_column": "q"}
    numbers = dict(zip(names, range(1, 5), strict=True))
    assert rows_of(read_trace(saved("Wer,Wann,P,Q\n" + "".join(ROWS)), table=names)) == EXPECTED
    in_feet = read_trace(saved("".join(ROWS)), table=numbers | {"length_unit": "ft"})
    assert in_feet.xy_m[0] == pytest.approx([335.28, 21.4884])
    assert in_feet.as_written(in_feet.xy_m[0]) == pytest.approx([1100, 70.5])


def test_the_order_of_rows_changes_nothing_even_where_they_disagree(saved):
    rows = [f"{name},{time},{1000 + time},0\n" for name in "abc" for time in range(5)]
    rows += ["a,1,2000,0\n", "b,2,1002,0\n", "c,3,,0\n"]
    one = read_trace(saved(HEADER + "".join(rows)))
    other = read_trace(saved(HEADER + "".join(random.Random(0).sample(rows, len(rows))[::-1])))
    assert (one.names, rows_of(one)) == (other.names, rows_of(other))
    assert one.counts == {"duplicates": 2, "outliers": 0, "incomplete": 1, "passed_over": 0}


WITHOUT_COLONS = timed(*(f"083{minute}{s:02}" for minute in range(3) for s in range(0, 60, 5)))
OVER_MIDNIGHT = timed("23:59:58", "23:59:59", "00:00:00", "00:00:01")
REFUSALS = {
    "empty": "\n",
    "no rows": HEADER,
    "day or the month first. Set date_order": timed("01/02/2024", "02/02/2024"),
    "if 03.14.2024 has the month first": timed("03.01.2024", "03.14.2024"),
    "dates beside times": "id,date,time,x,y\n1,2024-01-01,5,999,0\n1,2024-01-02,4,999,0\n",
    "some the month": timed("13/02/2024", "02/13/2024"),
    "seconds or a spreadsheet's days": timed(45321.123456, 45321.123467),
    "line 3: 'time' holds '2024-02-30', which is not a time": timed("2024-02-28", "2024-02-30"),
    "decimals or thousands. Set decimal": HEADER + 'a,0,"1,234",0\n',
    "line 3 has more than 4 cells": HEADER + "a,0,1000,0\na,1,1000,5,0\n",
    "line 6: 'x' holds 'far'": f'Title\nnote,{HEADER}"two\nlines",a,0,1,1\n\n,a,1,far,1\n',
    "line 2: 'y' holds 'inf'": HEADER + "a,0,1,inf\n",
    "never closed": CLEAN + 'a,"3,1,1\n',
    "no column for the vehicle. Its columns are: 'who'": CLEAN.replace("vehicle", "who"),
    "no x and y": CLEAN.replace(",x", ",z"),
    "several columns": "vehicle,time,x,y,X\na,0,1,1,2\n",
    "several places at one time": HEADER + "".join(f"a,0,{x},0\n" for x in range(999, 1009)),
    "1,000 times slower.*time_unit": "id,time,x,y,speed\n1,0,0,0,10\n1,100,1,0,10\n",
    "times slower.*perhaps to ms": "id,time,lon,lat,speed\n1,0,9,45,11\n1,1000,9,45.0001,11\n",
    "move at 0.01 m/s.*time_unit": timed(0, 100, 200),
    "083255 may be hours, minutes and seconds": WITHOUT_COLONS,
    "seem to pass midnight": OVER_MIDNIGHT,
    "may be degrees or metres": "id,time,x,y\n1,0,11.301,45\n1,1,11.325,45\n",
    "If they are swapped": "1,2008-02-02 15:00:00,39.9,116.4\n1,2008-02-02 15:01:00,39.9,116.401\n",
    "24/03/01 may have the year first": timed("24/03/01 23:59", "24/03/02 00:01"),
    "6 names, but the rows have 5 cells": "vehicle id time x y z\n1 0 999 0 0\n",
    "neither text nor Parquet": b"PK\x03\x04\x14\0\0\0\x08\0\0\0",
    "not a well-formed table": FORMS["[1].parquet"][:-30],
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_wrong_or_ambiguous_table_is_refused_with_its_cause(saved, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read_trace(saved(REFUSALS[cause]))
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("content", [WITHOUT_COLONS, OVER_MIDNIGHT])
def test_a_unit_settles_times_that_look_like_a_clock(saved, content):
    trace = read_trace(saved(content), table={"time_unit": "s"})
    assert len(trace.time_s) == content.count("\n") - 1


@pytest.mark.parametrize("interval_s", [1, 5, 10, 20, 25, 30, 50, 60])
def test_plain_seconds_are_not_taken_for_a_clock(saved, interval_s):
    times = range(0, 86_400 if interval_s > 10 else 250, interval_s)
    rows = "".join(f"a,{time},{1000 + 10 * time},0\n" for time in times)
    assert list(read_trace(saved(HEADER + rows)).time_s) == list(times)


def test_a_table_beyond_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(sources, "MOST_ROWS", 3)
    with pytest.raises(InputError, match="more than 3 rows"):
        read_trace(saved(CLEAN))
    monkeypatch.setattr(files, "MOST_BYTES", 30)
    with pytest.raises(InputError, match="GB, which is the limit"):
        read_trace(saved(CLEAN))
