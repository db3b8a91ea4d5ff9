"""Turns a trial in the store into a folder that runs on the robot."""

import vinebench.privacy  # noqa: F401  Any import of vinebench turns off the telemetry of the runtimes imported here.
