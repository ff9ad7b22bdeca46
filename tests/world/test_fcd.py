import gzip
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import fcd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kerbline import InputError, read_trace
from kerbline.world.formats import markup

TRACKS = {
    "a": [(0, 10, 20, 5), (1, 15, 20, 5), (2, 20, 20, 5)],
    "b": [(1, 110, 70, 0), (2, 110, 70, 0)],
}
SUMMARY = {"vehicles": 2, "samples": 5, "duration_s": 2, "width_m": 100, "height_m": 50}
GEO = '<!-- <configuration><fcd-output.geo value="true"/></configuration> -->\n'
TEXT = fcd(TRACKS)


def northwards(speed=()):
    """0.0001 degrees of latitude a second, which at 45 degrees north is 11.113 m."""
    return {"a": [(t, 11.0, 45 + t * 1e-4, *speed) for t in range(11)]}


def read(tmp_path, content, name="trace.xml", **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_trace(path, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.xml", TEXT),
        ("packed.xml.gz", gzip.compress(TEXT.encode())),
        ("PACKED.XML.GZ", gzip.compress(TEXT.encode())),
        ("marked.xml", TEXT.encode("utf-8-sig")),
        ("wide.xml", TEXT.replace("UTF-8", "UTF-16").encode("utf-16")),
        ("windows.xml", "\r\n" + TEXT.replace("\n", "\r\n")),
        ("people.xml", TEXT.replace("</timestep>", '<person id="p" x="900" y="9"/></timestep>')),
        ("clock.xml", TEXT.replace('time="', 'time="1:23:59:0')),
        ("twice.xml", TEXT.replace("</fcd-export>", TEXT.split("<fcd-export>")[1])),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_every_form_of_a_file_reads_alike(tmp_path, name, content):
    assert read(tmp_path, content, name).summary() == SUMMARY


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (fcd(northwards(), GEO), {}),
        (fcd(northwards([11.1])), {}),
        (fcd(northwards([11.1]), GEO), {}),
        (fcd(northwards()), {"coordinates": "degrees"}),
    ],
    ids=["header", "speeds", "both", "setting"],
)
def test_degrees_become_metres(tmp_path, content, options):
    assert read(tmp_path, content, **options).summary()["height_m"] == pytest.approx(
        111.13, abs=0.02
    )


def test_small_metres_stay_metres(tmp_path):
    small = {"a": [(t, 5 * t, 3, 5) for t in range(9)]}
    assert read(tmp_path, fcd(small)).summary()["width_m"] == 40
    assert read(tmp_path, fcd(small, GEO)).summary()["width_m"] == 40
    standing = {name: [(t, x, 3, 0) for t in range(9)] for name, x in (("a", 0), ("b", 40))}
    assert read(tmp_path, fcd(standing)).summary()["width_m"] == 40


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.xml", "", "empty"),
        ("t.xml.gz", gzip.compress(b""), "empty"),
        ("t.xml", TEXT[:-40], "cut off"),
        ("t.xml", TEXT.replace("</fcd-export>", ""), "cut off"),
        ("t.xml.gz", gzip.compress(TEXT.encode())[:-20], "cut off"),
        ("t.xml.gz", TEXT, "cannot be read"),
        ("t.xml", "id,x,y\n1,2,3\n", "not well-formed"),
        ("t.xml", "<fcd-export/>", "no <timestep>"),
        ("t.xml", '<fcd-export><timestep time="0"/></fcd-export>', "no <vehicle>"),
        ("t.xml", TEXT.replace(' x="15"', ""), "line 7: it has no 'x'"),
        ("t.xml", TEXT.replace('x="15"', 'x="far"'), "line 7.*'far'"),
        ("t.xml", TEXT.replace('x="15"', 'x="nan"'), "vehicle 'a' is at .nan"),
        ("t.xml", TEXT.replace("UTF-8", "GBK"), "cannot be read"),
        ("t.xml", fcd(northwards()), "may be degrees or metres"),
        ("t.xml", '<!DOCTYPE a [<!ENTITY b "c">]><fcd-export/>', "entity"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 28 else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content, name)


@pytest.mark.parametrize(
    ("name", "vehicles", "duration_s"),
    [
        ("bologna.fcd.xml.gz", 1957, 599),
        ("manila_geo.fcd.xml", 2, 49),
        ("persons_containers.fcd.xml", 17, 128),
        ("friction_attr.fcd.xml", 26, 59),
    ],
)
def test_public_traces_match_their_descriptions(real_traces, name, vehicles, duration_s):
    trace = read_trace(real_traces / name)
    assert len(trace.names) == vehicles
    assert trace.duration_s == pytest.approx(duration_s, abs=1)
    assert np.ptp(trace.xy_m, axis=0).max() > 50


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10_000), st.sampled_from([60, 300, 1 << 20]))
def test_lines_taken_in_bulk_agree_with_a_full_xml_parser(tmp_path, monkeypatch, seed, block):
    monkeypatch.setattr(markup, "BLOCK_BYTES", block)
    rng = np.random.default_rng(seed)
    forms = [
        '  <vehicle id="v{0}" x="{1}" y="-7.5" speed="3"/>',
        '<vehicle id="v{0}" x="{1}" y="2"/>',
        "<vehicle y='1e1' x='{1}'\n id='v{0}'></vehicle>",
        '<vehicle id="é &amp; {0}" x="{1}" y="3"/>',
        '<!--\n<vehicle id="hidden" x="{1}" y="4"/>\n-->',
    ]
    steps = (
        f'<timestep time="{time}">\n'
        + "".join(rng.choice(forms).format(car, 900 + time) + "\n" for car in range(5))
        + "</timestep>\n"
        for time in range(6)
    )
    text = f"<fcd-export>\n{''.join(steps)}</fcd-export>"
    expected = [
        (car.get("id"), float(step.get("time")), float(car.get("x")), float(car.get("y")))
        for step in ElementTree.fromstring(text)
        for car in step
    ]
    trace = read(tmp_path, text)
    assert trace.names == list(dict.fromkeys(name for name, *_ in expected))
    names = [trace.names[number] for number in trace.vehicle]
    assert sorted(zip(names, trace.time_s, *trace.xy_m.T, strict=True)) == sorted(expected)


def test_a_stray_sample_among_degrees_is_an_outlier(tmp_path):
    trace = read(tmp_path, fcd(northwards([11]) | {"b": [(0, 999, 45, 11)]}))
    assert (trace.names, trace.counts["outliers"]) == (["a"], 1)
    with pytest.raises(InputError, match="should be longitude and latitude, but vehicle 'b'"):
        read(tmp_path, fcd({"b": [(0, 999, 45, 11)]}), coordinates="degrees")
