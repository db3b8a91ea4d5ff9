#!/usr/bin/env python3
"""`vinebench run`, as a script for `ray job submit`. With no study given: VINEBENCH_STUDY, else the widest preset."""

import os

from vinebench.study.study_file import WIDEST_PRESET
from vinebench_cli.app import launch, new_app
from vinebench_cli.commands.run import run

if __name__ == "__main__":
    app = new_app()
    app.command(context_settings={"default_map": {"study": os.environ.get("VINEBENCH_STUDY") or WIDEST_PRESET}})(run)
    launch(app)
