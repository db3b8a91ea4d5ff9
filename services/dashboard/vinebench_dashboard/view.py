"""What every page is given, and how it draws tables, figures and sentences. Users' text never meets Markdown."""

from dataclasses import dataclass, field
from html import escape
from itertools import count

import streamlit as st

from vinebench.reporting import sections
from vinebench.reporting.glossary import METRIC_NAMES
from vinebench.reporting.sections import Figure, Part, Sentences
from vinebench.reporting.table import Table
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.metrics import METRICS, Metric
from vinebench.scoring.results import Results
from vinebench.store import Store
from vinebench_dashboard.choices import Choices


@dataclass(frozen=True)
class View:
    store: Store
    analysis: Analysis
    labelset: str
    choices: Choices
    live: Results
    """The study's current results, with the progress of the running trials."""
    _keys: "count[int]" = field(default_factory=count)

    @property
    def results(self) -> Results:
        return self.analysis.results

    def metric(self, default: Metric) -> Metric:
        return self.choices.one("Metric", "metric", METRICS, default, METRIC_NAMES.__getitem__)

    def show(self, *parts: Part) -> None:
        for part in sections.presentable(parts, self.results):
            if isinstance(part, Figure):
                st.html(
                    f'<div class="figure"><h3>{escape(part.title)}</h3><p class="note">{escape(part.note)}</p></div>'
                )
                st.vega_lite_chart(spec=part.chart, theme=None, width="content")
            else:
                st.html(part.html())
            if isinstance(part, Table):
                self._downloads(part)

    def _downloads(self, table: Table) -> None:
        with st.container(horizontal=True):
            for label, suffix, write in (("CSV", "csv", table.csv), ("LaTeX", "tex", table.latex)):
                st.download_button(
                    label,
                    write,
                    file_name=f"{sections.file_stem(table.title)}.{suffix}",
                    key=f"download {next(self._keys)}",
                    on_click="ignore",
                    type="tertiary",
                    icon=":material/download:",
                )


def say(*lines: str, look: str = "plain") -> None:
    if lines:
        st.html(Sentences(lines, look).html())
