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
    assert spec.load("uav-paper", {"traffic.vehicles": 7}).sweep == {}


def test_a_trace_in_a_file_is_found_beside_that_file(tmp_path):
    (tmp_path / "mine.toml").write_text('[traffic]\ntrace = "city.xml"')
    assert spec.load(tmp_path / "mine.toml").points[0].study.traffic.trace == str(
        tmp_path / "city.xml"
    )


def test_methods_and_values_are_read_as_people_type_them():
    assert spec.load("uav", {"methods": ["HGRA", " equal", "hgra"]}).plan.methods == (
        "hgra",
        "equal",
    )
    assert spec.load("uav", {"methods": ["all"]}).plan.methods == METHODS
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
