"""The scheduler's hooks, with a stand-in for Ray Tune. Ray is imported in a process of its own."""

import subprocess
import sys

SCHEDULER = """
from unittest.mock import Mock
from vinebench_trainer.driver import tuning

state, monitor = Mock(end=lambda *_: print("Trying again")), Mock(tick=lambda _: print("Progress"))
scheduler = tuning.JobScheduler(state, Mock(), monitor, Mock(), Mock(scratch=lambda: None))

def fit():
    print("A banner")
    scheduler.tick()
    scheduler.end(Mock(gpus=0), "It died.")

tuning.tune.Tuner = lambda *_, **__: Mock(fit=fit)
scheduler._tune()
"""


def test_the_callers_callbacks_can_print_while_tune_cannot():
    assert subprocess.check_output([sys.executable, "-c", SCHEDULER], text=True) == "Progress\nTrying again\n"
