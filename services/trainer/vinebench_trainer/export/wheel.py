"""Packs the installed library as a wheel that asks only for what `predict` needs."""

import base64
import hashlib
import io
import zipfile
from importlib.metadata import distribution, version
from importlib.util import find_spec
from pathlib import Path

PACKAGES = ("vinebench", "vinebench_cli")
DEPENDENCIES = ("av>=18", "numpy>=2", "openvino", "pillow>=10", "pydantic>=2.12", "rich", "typer")
"""ONNX Runtime is left to the requirements files, because its CPU and GPU packages overwrite each other."""


def file_name() -> str:
    return f"vinebench-{_version()}-py3-none-any.whl"


def requirements(onnx_package: str) -> str:
    """Returns a requirements file that installs the wheel with `onnxruntime` or `onnxruntime-gpu`."""
    import onnxruntime  # Its version is the same whichever of the two packages installed it.

    return (
        # pip reads `--find-links` relative to the file, so this works from any working folder.
        f"# The wheel beside this file.\n--find-links .\nvinebench=={_version()}\n"
        "# The versions with which the model's scores and times were measured.\n"
        f"{onnx_package}=={onnxruntime.__version__.partition('+')[0]}\nopenvino=={version('openvino')}\n"
    )


def build() -> bytes:
    """Returns the wheel file's content."""
    about = f"vinebench-{_version()}.dist-info"
    files = _sources() | {f"{about}/{name}": text.encode() for name, text in _metadata().items()}
    record = "".join(f"{name},sha256={_hash(data)},{len(data)}\n" for name, data in files.items())
    files[f"{about}/RECORD"] = f"{record}{about}/RECORD,,\n".encode()
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return archive.getvalue()


def _version() -> str:
    """PyPI refuses versions with a `+`, so pip can never take a stranger's package for this one."""
    return f"{version('vinebench').partition('+')[0]}+predict"


def _sources() -> dict[str, bytes]:
    folders = [Path(spec.origin).parent for name in PACKAGES if (spec := find_spec(name)) and spec.origin]
    return {
        file.relative_to(folder.parent).as_posix(): file.read_bytes()
        for folder in folders
        for file in sorted(folder.rglob("*.py"))
    }


def _metadata() -> dict[str, str]:
    installed = distribution("vinebench")
    fields = [
        "Metadata-Version: 2.1",
        "Name: vinebench",
        f"Version: {_version()}",
        "Summary: Runs a model that vinebench exported",
        f"Requires-Python: {installed.metadata['Requires-Python']}",
        *(f"Requires-Dist: {each}" for each in DEPENDENCIES),
    ]
    return {
        "METADATA": "\n".join(fields) + "\n",
        "WHEEL": "Wheel-Version: 1.0\nGenerator: vinebench\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nvinebench = vinebench_cli.robot:main\n",
        "licenses/LICENSE": installed.read_text("licenses/LICENSE") or "",
    }


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
