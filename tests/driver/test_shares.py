"""How a machine's cores and GPUs are divided."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vinebench.errors import UserError
from vinebench.study.study_file import Resources
from vinebench_trainer.driver.shares import Node, divide_cores
from vinebench_trainer.hardware import Machine


@pytest.mark.parametrize(
    ("cpus", "gpus", "memory_gb", "trials", "wanted", "timed", "expected"),
    [
        (2, 0, 16, 10, {}, True, (1, [0, 0, 0], 2)),
        (16, 0, 9, 10, {}, False, (8, [0, 0, 0], 2)),
        (16, 0, 64, 1, {}, False, (16, [0, 0, 0], 1)),
        (16, 2, 64, 10, {}, False, (2, [0.25, 0.5, 1], 8)),
        (16, 2, 64, 10, {"gpus": 1}, False, (8, [1, 1, 1], 2)),
        (4, 0, 2, 10, {"cpus": 1}, False, (1, [0, 0, 0], 1)),
        (16, 1, 64, 10, {}, True, (3, [0.25, 0.5, 1], 4)),
        (3, 1, 12, 10, {}, True, (1, [0.25, 0.5, 1], 2)),
        (1, 1, 12, 10, {}, True, (1, [0.25, 0.5, 1], 1)),
    ],
)
def test_trials_are_fitted_to_the_machine(cpus, gpus, memory_gb, trials, wanted, timed, expected):
    node = Node(Machine("cpu", cpus, "gpu", 24), gpus, memory_gb)
    share = node.share(Resources(**wanted), {"small": 1, "medium": 5, "large": 10}, trials, timed=timed)
    assert (share.cpus, list(share.gpus.values()), share.at_once) == expected


def test_resources_that_no_machine_has_are_refused():
    with pytest.raises(UserError, match="a worker has 2 and 0"):
        Node(Machine("cpu", 2), 0, 16).share(Resources(gpus=1), {"any": 1}, 1)


@pytest.mark.parametrize(
    ("work", "cores", "expected"),
    [
        ([], 2, []),
        ([5], 8, [8]),
        ([1, 1], 8, [4, 4]),
        ([1, 1, 1, 1], 2, [1, 1, 1, 1]),
        ([1, 1, 1], 2, [1, 1, 2]),  # The third would otherwise run beside an idle core.
        ([20, 1, 1], 2, [2, 1, 1]),
        ([50, 1, 1, 1], 16, [16, 5, 5, 5]),
    ],
)
def test_long_trials_get_the_cores_that_would_be_idle(work, cores, expected):
    assert divide_cores(work, cores, places=cores) == expected


@given(st.lists(st.floats(1, 1e6), max_size=30), st.integers(1, 32), st.integers(1, 32))
def test_every_trial_gets_a_number_of_cores_that_the_machine_has(work, cores, places):
    threads = divide_cores(work, cores, min(places, cores))
    assert len(threads) == len(work)
    assert all(1 <= each <= cores for each in threads)
