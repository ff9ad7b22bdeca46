import pickle

import jax
import numpy as np
import pytest
from helpers import circling, fcd
from parked.worlds import SMALL, episodes, setup

import kerbline
from kerbline.errors import InputError
from kerbline.parked import methods


@pytest.fixture
def own_files(tmp_path):
    east, north = 686_000, 4_930_000
    texts = {
        "traffic.trace": fcd(circling(seconds=40)),
        "rsu.sites_file": "x,y\n"
        + "".join(f"{east + x},{north}\n" for x in (-90, -30, 30, 90, 900)),
        "parking.bays_file": f"x,y,bays\n{east},{north + 50},6\n",
        "parking.stays_file": "duration_s\n30\n60\n90\n",
        "tasks.tasks_file": "time,vehicle,size_bits,cycles,deadline_s\n"
        + "".join(f"{t / 4},car 2,1000,5e6,{0.1 + t % 2}\n" for t in range(160)),
    }
    for key, text in texts.items():
        (tmp_path / key).write_text(text)
    return {key: tmp_path / key for key in texts}


def test_a_users_own_files_make_the_world(own_files):
    world = setup(own_files)
    drawn, district = jax.device_get(episodes(world)), world.held_out.district
    np.testing.assert_allclose(
        district.rsus_m[:, 0] + world.city.corner_m[0] - 686_000, [-90, -30, 30, 90], atol=0.01
    )
    assert (drawn.secrets.cars.xy_m == district.bays_m[0]).all()
    assert set(district.stays_s) == {30, 60, 90}
    tasks = drawn.scene.tasks
    np.testing.assert_array_equal(tasks.present[:, :-1], drawn.scene.vehicle[:, :-1] == 2)
    merged = np.stack([part[:, :-1][tasks.present[:, :-1]] for part in tasks], axis=1)
    np.testing.assert_allclose(np.unique(merged, axis=0), [[2000, 1e7, 0.1]])


def test_on_built_in_traffic_bays_in_degrees_keep_their_place_among_the_rsus(tmp_path):
    rsus, bays = tmp_path / "rsus.csv", tmp_path / "bays.csv"
    rsus.write_text(
        "lon,lat\n" + "".join(f"{x},{y}\n" for x in (9.999, 10.001) for y in (45, 45.001))
    )
    bays.write_text("lon,lat,bays\n9.999,45,6\n")
    district = setup({"rsu.sites_file": rsus, "parking.bays_file": bays}).held_out.district
    assert np.linalg.norm(district.rsus_m - district.bays_m[0], axis=1).min() < 0.1


def test_files_that_do_not_fit_the_area_are_named(own_files):
    with pytest.raises(InputError, match=r"rsu.sites_file has 2 sites in the area"):
        setup(own_files | {"traffic.area_side_m": 150, "traffic.area_centre": [686_000, 4_930_000]})
    with pytest.raises(InputError, match=r"tasks.tasks_file has no task of a user"):
        setup({"tasks.tasks_file": own_files["tasks.tasks_file"]})


def test_a_users_own_files_go_through_a_whole_run_and_no_cell_reads_them(own_files, tmp_path):
    settings = SMALL | own_files | {"baselines.split": 0.5, "baselines.report_every_s": 2}
    run = kerbline.run(
        "parked", methods=["fixed-ratio"], seeds=1, settings=settings, out=tmp_path / "run"
    )
    tasks, places = run.table("tasks"), run.table("snapshot")
    assert len(tasks) == 4 * 12
    assert set(tasks.select("vehicle", "size_bits", "split").rows()) <= {
        ("car 2", 2000, split) for split in (0.5, 1)
    }
    assert places.filter(kind="roadside unit")["x_m"].diff()[1:].to_list() == pytest.approx(
        [60] * 3
    )
    assert places.filter(kind="parked car").n_unique(["x_m", "y_m"]) == 1
    page = (run.path / "report.html").read_text()
    assert "4, from rsu.sites_file" in page
    assert "6 bays, from parking.bays_file" in page
    assert "The 12 records of" in page

    sent = pickle.dumps(setup(settings)._replace(recorded=None))
    for file in own_files.values():
        file.unlink()
    elsewhere = methods.run(pickle.loads(sent), "fixed-ratio", 0, print)
    assert elsewhere.tables["tasks"].equals(tasks.drop("method", "seed"))
