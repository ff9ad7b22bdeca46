import pytest

from kerbline import InputError
from kerbline.world.config import TaskTable
from kerbline.world.formats.tasks import read_tasks

HEADER = "time,vehicle,size,cycles,deadline\n"


@pytest.mark.parametrize(("deadlines", "allowed_s"), [((9, 9, 9), 9), ((2, 8, 10), 2)])
def test_deadlines_are_moments_only_if_they_move_with_their_arrivals(saved, deadlines, allowed_s):
    rows = (f"{time},a,1e6,1e9,{due}\n" for time, due in zip((0, 6, 8), deadlines, strict=True))
    assert read_tasks(saved(HEADER + "".join(rows)))["deadline_s"].to_list() == [allowed_s] * 3


def test_units_come_from_the_header(saved):
    content = "id,time,user,Size (MB),cycles (G),Deadline in ms\n1,5,car\u00a07,1.5,2,500\n"
    assert read_tasks(saved(content)).rows() == [(5, "car 7", 12e6, 2e9, 0.5)]


@pytest.mark.parametrize(
    ("content", "option", "value"),
    [
        (HEADER + "5,a,1.5,1e9,1\n", "size_unit", "mbit"),
        ("time,id,size,cycles,deadline\n5,1,1.5e6,1e9,1\n6,2,1e6,1e9,1\n", "vehicle_column", "id"),
    ],
    ids=["tiny sizes", "numbered rows"],
)
def test_a_doubtful_default_names_the_option_that_settles_it(saved, content, option, value):
    with pytest.raises(InputError, match=option):
        read_tasks(saved(content))
    assert read_tasks(saved(content), TaskTable(**{option: value}))["size_bits"][0] == 1.5e6
