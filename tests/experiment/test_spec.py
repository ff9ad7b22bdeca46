import pytest

from kerbline import InputError, presets
from kerbline.experiment import spec
from kerbline.uav.config import METHODS


def test_the_uav_preset_is_table_3_with_a_fifth_of_its_sizes():
    (uav,), paper = spec.load("uav").points, spec.load("uav-paper").points
    assert [point.study.traffic.vehicles for point in paper] == [10, 20, 30]
    assert (paper[0].study.mean_task_bits, paper[0].study.tasks.mean_gap_s) == (22.5e6, 25)
    assert (uav.study.mean_task_bits, uav.study.tasks.mean_gap_s) == (4.5e6, 0.75)
    assert (uav.study.traffic.vehicles, uav.study.uav.budget_w) == (30, 50)


@pytest.mark.parametrize("preset", presets())
def test_a_resolved_file_loads_as_the_same_experiment(tmp_path, preset):
    path = tmp_path / "mine.toml"
    path.write_bytes(spec.load(preset).to_toml().replace("\n", "\r\n").encode("utf-8-sig"))
    assert spec.load(path) == spec.load(preset)


def test_a_sweep_is_a_grid_and_setting_a_swept_key_ends_it():
    grid = spec.load("uav-paper", {"sweep.uav.budget_w": [20, 40]})
    assert [(p.study.traffic.vehicles, p.study.uav.budget_w) for p in grid.points[:3]] == [
        (10, 20),
        (10, 40),
        (20, 20),
    ]
    assert spec.load("uav-paper", {"traffic.vehicles": 7}).parts[0].sweep == {}


def test_a_trace_in_a_file_is_found_beside_that_file(tmp_path):
    (tmp_path / "mine.toml").write_text('[traffic]\ntrace = "city.xml"')
    assert spec.load(tmp_path / "mine.toml").points[0].study.traffic.trace == str(
        tmp_path / "city.xml"
    )


def test_swept_files_are_labelled_by_what_tells_them_apart():
    traces = ["/data/mon/city.xml", "/data/tue/city.xml"]
    points = spec.load("uav", {"sweep.traffic.trace": traces}).points
    assert [point.label for point in points] == [f"traffic.trace = {path[6:]}" for path in traces]


def test_methods_and_values_are_read_as_people_type_them():
    assert spec.load("uav", {"methods": ["HGRA", " equal", "hgra"]}).parts[0].methods == (
        "hgra",
        "equal",
    )
    assert spec.load("uav", {"methods": ["all"]}).parts[0].methods == METHODS
    assert spec.load("uav", {"methods": ["My:Rule", "all"]}).parts[0].methods == (
        "My:Rule",
        *METHODS,
    )
    assert spec.parse_assignment("radio.fading = rician") == ("radio.fading", "rician")
    assert spec.parse_assignment("tasks.size_bits=[1e6, 2e6]") == ("tasks.size_bits", [1e6, 2e6])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"traffic.vehicels": 3}, "Did you mean 'traffic.vehicles'"),
        ({"budget_w": 3}, "Did you mean 'uav.budget_w'"),
        ({"seed": 3}, "Did you mean 'seeds'"),
        ({"sweep.uav.budjet_w": [1]}, "Did you mean 'uav.budget_w'"),
        ({"methods": ["gat-td3"]}, "Did you mean 'gat-ctd3'"),
        ({"traffic.vehicles": 0}, "traffic.vehicles = 0: should be greater than or equal to 1"),
        ({"traffic.vehicles": True}, "traffic.vehicles = True"),
        ({"uav.budget_w": float("nan")}, "uav.budget_w = nan"),
        ({"tasks.deadline_s": [1, 0.5]}, "lower bound must come first"),
        ({"radio.fading": "nakagami"}, "'none', 'rayleigh' or 'rician'"),
        ({"slot_s": 1}, "two slots"),
        ({"network.heads": 5}, "multiple of heads"),
        ({"sweep.uav.budget_w": 5}, "must be a list"),
        ({"sweep.uav.budget_w": [5, 5]}, "different values"),
        ({"sweep.seeds": [1, 2]}, "cannot be swept"),
    ],
)
def test_a_wrong_setting_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        spec.load("uav", changes)


PARTS = """
seeds = 2
traffic.vehicles = 9

[parts.air]
methods = ["equal"]
sweep."uav.budget_w" = [20, 40]

[parts.cars]
system = "parked"
methods = ["fixed-ratio"]
traffic.vehicles = 12
"""


@pytest.fixture
def parts(tmp_path):
    (tmp_path / "both.toml").write_text(PARTS)
    return tmp_path / "both.toml"


def test_a_setting_outside_the_parts_goes_to_each_that_has_it_and_a_change_comes_last(parts):
    def vehicles(changes):
        return [point.study.traffic.vehicles for point in spec.load(parts, changes).points]

    assert vehicles({}) == [9, 9, 12]
    assert vehicles({"traffic.vehicles": 5}) == [5, 5, 5]
    assert vehicles({"parts.air.traffic.vehicles": 4, "traffic.vehicles": 5}) == [4, 4, 5]
    changed = spec.load(parts, {"uav.budget_w": 30, "sweep.privacy.epsilon": [1, 2]})
    labels = ["air", "cars, privacy.epsilon = 1", "cars, privacy.epsilon = 2"]
    assert [point.label for point in changed.points] == labels
    assert len(changed.cells) == 6


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"uav.budjet_w": 3}, "Did you mean 'uav.budget_w'"),
        ({"parts.car.traffic.vehicles": 3}, "Did you mean 'cars'"),
        ({"parts.cars.uav.budget_w": 3}, "no setting 'uav.budget_w'"),
        ({"parts.cars.seeds": 3}, "All parts share seeds"),
        ({"parts.../x.seeds": 3}, "a part is a table"),
        ({"methods": ["equal"]}, "parts.air.methods"),
    ],
)
def test_a_wrong_setting_of_a_part_is_named(parts, changes, message):
    with pytest.raises(InputError, match=message):
        spec.load(parts, changes)
