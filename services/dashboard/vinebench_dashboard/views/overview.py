"""The recommended model and why, how far the study has come, and what failed or is not ready."""

import math
from collections import Counter

import streamlit as st

from vinebench.reporting import sections
from vinebench.reporting.tables.paper import beside_paper
from vinebench.reporting.tables.trials import is_earlier, not_ready_table
from vinebench.store.ledger import now
from vinebench.text import counted, listed
from vinebench_dashboard.feeds import StudyState
from vinebench_dashboard.view import View, say

_LEADERS = 10
_FIRST_SENTENCES = 4
"""Of the verdict: which model, whether it is ready, how sure that is, and whether the unlabelled images helped."""
_STARTING, _STOPPED = "Starting", "Not running"


def show(view: View) -> None:
    analysis, labelset = view.analysis, view.labelset
    verdict = sections.verdict(analysis, labelset).lines
    say(*verdict[:_FIRST_SENTENCES], look="verdict")
    view.explain_methods()
    with st.container():
        if not is_earlier(view.results):
            _show_progress(view.state)
    say(*verdict[_FIRST_SENTENCES:], look="findings")
    view.show(*sections.problems(view.results), about=[])
    view.show(
        sections.leaders(analysis, labelset, _LEADERS),
        not_ready_table(view.results, labelset),
        beside_paper(analysis, labelset),
        sections.meanings(dict.fromkeys(("msa", analysis.study.select_by))),
    )


def progress_outline(state: StudyState) -> object:
    """Returns a value that changes when the page has to be drawn again, though no trial has changed its status."""
    return time_left(state), [round(trial.progress, 2) for trial in state.live.every_trial]


def time_left(state: StudyState) -> str:
    """Returns the expected time, or a word for why there is none. A killed run leaves its expected end behind."""
    statuses = {trial.status for trial in state.live.every_trial}
    if not state.has_run and "running" not in statuses:
        return _STOPPED if "pending" in statuses else "Finished"
    if (end := state.live.manifest.expected_end) is None:
        return "Not known yet" if "running" in statuses else _STARTING if "pending" in statuses else "Finishing"
    hours, minutes = divmod(max(1, math.ceil((end - now()).total_seconds() / 60)), 60)
    return f"About {hours} h {minutes} min" if hours else f"About {minutes} min"


def _show_progress(state: StudyState) -> None:
    trials = [*state.live.trials, *state.live.label_trials]
    statuses, remaining = Counter(trial.status for trial in trials), time_left(state)
    figures = {
        "Trials finished": f"{statuses['done']:,} of {len(trials):,}",
        "Running": f"{statuses['running']:,}",
        "Failed": f"{statuses['failed']:,}",
        "Time left": remaining,
    }
    with st.container(horizontal=True, gap="medium"):
        for label, value in figures.items():
            st.metric(label, value, width="content")
    if statuses["pending"] or statuses["running"]:
        st.progress(sum(trial.progress for trial in trials) / len(trials))
    if running := [f"{trial.slot} ({trial.progress:.0%})" for trial in trials if trial.status == "running"]:
        say(f"Running: {listed(running)}.", look="note")
    elif remaining == _STARTING:
        say("The run is starting its workers. The first trial usually begins within a minute.", look="note")
    elif remaining == _STOPPED and not state.live.manifest.scores_only:
        ended = "The run stopped before its end. " if state.live.manifest.expected_end else ""
        say(f"{ended}Run the study again to finish its remaining {counted(statuses['pending'], 'trial')}.", look="note")
