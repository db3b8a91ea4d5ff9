"""Runs the code of docs/python.md, as it is printed."""

import re
import subprocess
import sys
from pathlib import Path

from tests.commandline import vinebench
from tests.shapes import write_shapes

PAGE = Path(__file__).parents[2] / "docs/python.md"
CHECKS = """
assert run.counts == {"total": 1, "trained": 1, "reused": 0, "failed": 0}
assert list(trials["model"]) == ["contextnet"] and len(images) == checked.splits["test"]
assert mask.shape == (48, 64) and mask.max() < len(checked.classes)
"""


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_page_leads_from_a_dataset_to_a_mask(tmp_path, monkeypatch):
    monkeypatch.delenv("VINEBENCH_STORE")
    write_shapes(tmp_path / "my-export")
    python("".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)) + CHECKS, cwd=tmp_path)
    assert (tmp_path / "vinebench-store/studies").is_dir()


def test_the_names_load_no_heavy_library_until_they_are_called():
    loaded = python("import sys; from vinebench import *; print(*sys.modules)").split()
    assert not {"torch", "ray", "pandas", "streamlit"} & set(loaded)


def test_the_command_line_tells_its_version():
    assert re.fullmatch(r"vinebench \d+\.\d+\S*\n", vinebench("--version").stdout)
