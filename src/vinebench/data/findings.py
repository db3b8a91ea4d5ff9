"""Collects what an audit finds, so that a user sees all errors at once."""

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from vinebench.data.dataset import Finding
from vinebench.errors import UserError
from vinebench.text import listed

_MAX_LISTED = 50
_MAX_ERRORS_SHOWN = 1000


class DatasetError(UserError):
    """Carries all findings up to the point where the audit had to stop."""

    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings
        errors = [finding.message for finding in findings if finding.level == "error"]
        lines = "".join(f"\n- {message}" for message in errors[:_MAX_ERRORS_SHOWN])
        more = "\n`vinebench check --json` lists the rest." if len(errors) > _MAX_ERRORS_SHOWN else ""
        super().__init__(errors[0] if len(errors) == 1 else f"The dataset has {len(errors)} errors:{lines}{more}")


class Findings:
    def __init__(self) -> None:
        self.items: list[Finding] = []

    def info(self, message: str) -> None:
        self.items.append(Finding(level="info", message=printable(message)))

    def warning(self, message: str) -> None:
        self.items.append(Finding(level="warning", message=printable(message)))

    def error(self, message: str) -> None:
        self.items.append(Finding(level="error", message=printable(message)))

    @property
    def failed(self) -> bool:
        return any(finding.level == "error" for finding in self.items)

    @contextmanager
    def about(self, name: str) -> Iterator[None]:
        """Turns a fault in the block into an error about that file, and goes on."""
        try:
            yield
        except UserError as error:
            self.error(f"{name}: {error}")
        except OSError as error:
            self.error(f"{name}: The file cannot be read ({error.strerror}).")

    def failure(self) -> DatasetError:
        return DatasetError(self.items)


def itemised(names: Iterable[object]) -> str:
    """Lists up to 50 names for a finding. A folder is named once for consecutive files in it."""
    paths = [str(name).rpartition("/") for name in names]
    short = [
        name if "." in name and index and folder == paths[index - 1][0] else folder + slash + name
        for index, (folder, slash, name) in enumerate(paths)
    ]
    return listed(short, _MAX_LISTED)


def printable(text: str) -> str:
    """Composes accents, and spells out the control characters and stray bytes that would upset a terminal or JSON."""
    text = unicodedata.normalize("NFC", text)
    if text.isprintable():
        return text
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs") else char for char in text)
