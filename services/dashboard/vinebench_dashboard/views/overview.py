"""The recommended model and why, how far the study has come, and what failed."""

import math
from collections import Counter
from datetime import timedelta

import streamlit as st

from vinebench.reporting import sections
from vinebench.reporting.tables.paper import beside_paper
from vinebench.reporting.tables.trials import is_earlier
from vinebench.scoring.results import Results
from vinebench.store.ledger import now
from vinebench.text import counted, listed
from vinebench_dashboard.view import View, say

_LEADERS = 10
_ABANDONED_AFTER = timedelta(minutes=3)
"""A run saves its manifest far more often. One that was killed leaves its expected end behind."""


def show(view: View) -> None:
    view.show(sections.verdict(view.analysis, view.labelset))
    if not is_earlier(view.results):
        _show_progress(view.live)
    view.show(
        *sections.problems(view.results),
        sections.leaders(view.analysis, view.labelset, _LEADERS),
        beside_paper(view.analysis, view.labelset),
        sections.meanings(dict.fromkeys(("msa", view.analysis.study.select_by))),
    )


def progress_outline(results: Results) -> object:
    """Changes when the page has to be drawn again, though no trial has changed its state."""
    return time_left(results), [round(trial.progress, 2) for trial in results.trials]


def time_left(results: Results) -> str:
    states = {trial.status for trial in results.trials}
    end = results.manifest.expected_end
    if "running" not in states and (end is None or now() - results.revision.updated > _ABANDONED_AFTER):
        return "Not running" if "pending" in states else "Finished"
    if end is None:
        return "Not known yet"
    hours, minutes = divmod(max(1, math.ceil((end - now()).total_seconds() / 60)), 60)
    return f"About {hours} h {minutes} min" if hours else f"About {minutes} min"


def _show_progress(results: Results) -> None:
    states, total = Counter(trial.status for trial in results.trials), len(results.trials)
    figures = {
        "Trials finished": f"{states['done']:,} of {total:,}",
        "Running": f"{states['running']:,}",
        "Failed": f"{states['failed']:,}",
        "Time left": time_left(results),
    }
    with st.container(horizontal=True, gap="large"):
        for label, value in figures.items():
            st.metric(label, value, width="content")
    if states["pending"] or states["running"]:
        st.progress(sum(trial.progress for trial in results.trials) / total)
    if running := [f"{t.slot} ({t.progress:.0%})" for t in results.trials if t.status == "running"]:
        say(f"Running: {listed(running)}.", look="note")
    elif figures["Time left"] == "Not running":
        say(f"Run the study again to finish its remaining {counted(states['pending'], 'trial')}.", look="note")
