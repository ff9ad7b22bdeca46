"""Sites and tasks from a user's tables."""

import numpy as np
import pytest
from helpers import constant, fcd
from polars.testing import assert_frame_equal

from kerbline import InputError
from kerbline.uav import agent, capacity, methods, storage
from kerbline.uav.config import LEARNERS, Study
from kerbline.uav.preparation import set_up
from kerbline.world.formats.tasks import read_tasks
from kerbline.world.streams import Purpose, stream

HEADER = "time,vehicle,size_bits,cycles,deadline\n"
TASKS = HEADER + "901,a,1e6,1e8,0.5\n915,a,1e6,1e8,0.5\n"
# Held out: seconds 914 to 920, which is one episode.
TRACE = {
    "a": [(900 + t, 5000, 7000) for t in range(21)],
    "b": [(900 + t, 5100, 7000) for t in range(18)],
    "far": [(900 + t, 6000, 7000) for t in range(21)],
}


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    monkeypatch.setenv("KERBLINE_CACHE_DIR", str(tmp_path))

    def saved(name, text):
        if text is not None:
            (tmp_path / name).write_text(text)
            return str(tmp_path / name)
        return None

    def prepare(tasks=None, uav=None, rsu=None):
        study = Study(
            episode_s=6,
            traffic={
                "trace": saved("t.xml", fcd(TRACE)),
                "vehicles": 2,
                "area_centre": (5000, 7000),
            },
            tasks_file=saved("tasks.csv", tasks),
            uav={"sites_file": saved("uav.csv", uav), "sensing_bits": (0, 0)},
            rsu={"sites_file": saved("rsu.csv", rsu)},
            evaluation={"episodes": 60},
        )
        return set_up(study, ("equal",), [0])[0]

    return prepare


def first_episode(setup, policy):
    setup = setup._replace(
        study=setup.study.model_copy(
            update={"evaluation": setup.study.evaluation.model_copy(update={"episodes": 1})}
        )
    )
    return methods.judge(setup, policy, 0).tables


def test_own_tasks_arrive_as_written_and_wait_their_turn(prepared):
    rows = [
        "901,a,1e6,1e8,0.5",  # for training
        "914.5,a,1e6,5e10,2",  # a second's work for the RSU
        "914.6,a,2e6,1e8,0.3",  # its time runs out behind that one
        "914.7,a,3e6,1e8,1.5",  # waits, and is still on time
        "916,b,4e6,1e8,0.5",
        "918,b,5e6,1e8,0.5",  # b has left
        "916,far,6e6,1e8,0.5",
        "916,stranger,7e6,1e8,0.5",
        "919.2,a,8e6,1e8,1",  # due after the episode
        "919.3,a,1e6,1e8,0.5",
    ]
    setup = prepared(HEADER + "\n".join(reversed(rows)))
    counts = ("tasks_used", "tasks_without_a_seat", "tasks_of_unknown_vehicles")
    assert [setup.city.facts[name] for name in counts] == [7, 2, 1]
    assert capacity.offered_per_s(setup.study, setup.city.held_out) == 1
    tasks = first_episode(setup, constant())["tasks"]
    assert tasks["vehicle"].to_list() == list("aaaba")
    assert tasks["arrival_s"].to_list() == pytest.approx([0.5, 0.6, 0.7, 2, 5.3])
    assert tasks["size_bits"].to_list() == [1e6, 2e6, 3e6, 4e6, 1e6]
    assert tasks["cycles"].to_list() == pytest.approx([5e10, 1e8, 1e8, 1e8, 1e8])
    assert tasks["outcome"].to_list() == ["on time", "late in upload", *["on time"] * 3]
    assert 1 < tasks["delay_s"][0] < 1.1
    assert tasks["delay_s"][2] > tasks["delay_s"][0] - 0.2


@pytest.mark.parametrize(
    "text",
    [
        "Arrival (ms);Car;Size (kB);Cycles per bit;Deadline (ms)\n"
        "915000;a;125;100;500\n901000;a;125,0;100;500\n",
        "time,vehicle,size,cycles,due\n901,a,1e6,1e8,901.5\n915,a,1e6,1e8,915.5\n",
    ],
    ids=["units", "moments"],
)
def test_tasks_read_alike_in_other_units(tmp_path, text):
    (tmp_path / "clean.csv").write_text(TASKS)
    (tmp_path / "other.csv").write_text(text)
    assert_frame_equal(read_tasks(tmp_path / "other.csv"), read_tasks(tmp_path / "clean.csv"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TASKS.replace(",a,", ",z,"), "tasks name 'z'"),
        (TASKS.replace("915", "15"), "seconds 914 and 920"),
        (TASKS.replace("0.5", "500"), "deadline_unit"),
        (TASKS.replace("0.5", "0.01"), "two slots"),
        (TASKS.replace("1e6", "-1"), "line 2: size is -1"),
        (TASKS.replace("1e8", ""), "line 2: a value is missing"),
        (TASKS.replace("size_bits", "size_mb"), "bits or bytes"),
        (TASKS.replace("cycles", "other"), "cycles_column"),
    ],
    ids=range(8),
)
def test_unusable_tasks_are_refused(prepared, text, cause):
    with pytest.raises(InputError, match=cause):
        prepared(text)


def test_the_uav_starts_nearest_the_rsu_and_flies_to_the_given_sites(prepared):
    setup = prepared(
        TASKS, uav="x,y\n5100,7000\n5050,7000\n9000,7000\n", rsu="x,y\n5200,7200\n5120,7000\n"
    )
    assert (setup.study.sites_m, setup.study.rsu_xy_m) == ([(300, 250), (350, 250)], (370, 250))
    flown_m = first_episode(setup, constant(site=0))["playback"]["uav_xy_m"].to_numpy()
    np.testing.assert_allclose(flown_m[[0, -1]], [(350, 250), (300, 250)])


def test_a_model_keeps_its_sites_and_names_no_file(prepared, tmp_path):
    study = prepared(TASKS, uav="x,y\n5100,7000\n", rsu="x,y\n5200,7200\n").study
    policy = agent.untrained_policy(study, LEARNERS["gat-td3-rp"], key=stream(0, Purpose.POLICY))
    stored = storage.to_bytes(study, "gat-td3-rp", policy)
    assert tmp_path.name.encode() not in stored
    (tmp_path / "model").write_bytes(stored)
    assert storage.load(tmp_path / "model").scenario.sites_m == [(350, 250)]
