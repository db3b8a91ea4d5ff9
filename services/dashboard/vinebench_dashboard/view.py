"""What every page is given, and how it draws tables, figures and sentences. Users' text never meets Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import count

import streamlit as st

from vinebench.reporting import sections
from vinebench.reporting.sections import Figure, Part, Sentences
from vinebench.reporting.table import Table
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.metrics import METRICS, Metric
from vinebench.scoring.results import Results
from vinebench.store import Store
from vinebench.study.methods import METHODS, PLAIN
from vinebench.text import fold
from vinebench_dashboard.choices import Choices
from vinebench_dashboard.feeds import StudyState


@dataclass(frozen=True)
class View:
    store: Store
    state: StudyState
    analysis: Analysis
    """The results that the visitor chose: the current ones, or earlier ones."""
    labelset: str
    choices: Choices
    _keys: "count[int]" = field(default_factory=count)

    @property
    def results(self) -> Results:
        return self.analysis.results

    @property
    def is_plain_only(self) -> bool:
        """Tells whether the study has other methods, but keeps this label set to `plain`."""
        return fold(self.labelset) in map(fold, self.results.study.plain_only)

    def choose_metric(self, default: Metric) -> Metric:
        return self.choices.one("Metric", "metric", list(METRICS), default, name=lambda metric: METRICS[metric].title)

    def choose_class(self) -> str:
        """Returns a class's name, or "" for all classes."""
        options = ["", *self.results.dataset.class_names]
        return self.choices.one("Class", "class", options, name=lambda name: name or "All classes")

    def explain_methods(self) -> None:
        """Says what each method on this label set does with the unlabelled images, or why it has only `plain`."""
        used = {trial.slot.method for trial in self.results.trials if trial.slot.labelset == self.labelset}
        methods = [name for name in self.analysis.methods if name in used and name in METHODS]
        lines = [f"{name} {METHODS[name].meaning}." for name in methods]
        if self.is_plain_only:
            lines.append(
                f"The study runs only {PLAIN} on {self.labelset} (plain_only), so this label set cannot tell whether "
                "the unlabelled images help."
            )
        elif used == {PLAIN}:
            lines.append("No method that uses the unlabelled images is among these trials.")
        say(*lines, look="note")

    def show(self, *parts: Part, about: Sequence[str] | None = None) -> None:
        """Draws parts of the report. A table's downloads are named after `about`, which is by default the label set."""
        for part in sections.presentable(parts, self.results):
            if isinstance(part, Figure):
                subheading(part.title, part.note)
                st.vega_lite_chart(spec=part.chart, theme=None, width="stretch")
            else:
                st.html(part.html())
            if isinstance(part, Table):
                self._show_downloads(part, [self.labelset] if about is None else about)

    def file_stem(self, title: str, about: Sequence[str]) -> str:
        """Names a download after the study, its title, and those words of `about` that the title lacks."""
        stem = sections.file_stem(title)
        missing = [each for each in map(sections.file_stem, about) if f"-{each}-" not in f"-{stem}-"]
        return "-".join(filter(None, [sections.file_stem(self.results.study.name), stem, *missing]))

    def _show_downloads(self, table: Table, about: Sequence[str]) -> None:
        with st.container(horizontal=True):
            for label, suffix, write in (("CSV", "csv", table.csv), ("LaTeX", "tex", table.latex)):
                st.download_button(
                    label,
                    write,
                    file_name=f"{self.file_stem(table.title, about)}.{suffix}",
                    key=f"download {next(self._keys)}",
                    on_click="ignore",
                    type="tertiary",
                    icon=":material/download:",
                )


def say(*lines: str, look: str = "plain") -> None:
    """Draws each line as a paragraph of plain text."""
    if lines:
        st.html(Sentences(lines, look).html())


def subheading(title: str, note: str = "") -> None:
    st.html(f'<div class="figure"><h3>{escape(title)}</h3><p class="note">{escape(note)}</p></div>')


def link_html(address: str, content: str, *, current: bool = False) -> str:
    """Returns a link to a page of the dashboard. `content` is HTML."""
    mark = ' aria-current="true"' if current else ""
    return f'<a data-route href="{escape(address)}"{mark}>{content}</a>'
