"""The pages that hold only the report's tables and figures, with a choice of what they show."""

import streamlit as st

from vinebench.reporting import sections, verdict
from vinebench.reporting.glossary import METRIC_NAMES
from vinebench.reporting.sections import Sentences
from vinebench.reporting.tables import scores as score_tables
from vinebench.reporting.tables import speed
from vinebench.reporting.tables.paper import beside_paper
from vinebench.scoring.metrics import METRICS
from vinebench_dashboard.view import View, say

_ALL = ""


def scores(view: View) -> None:
    analysis, labelset = view.analysis, view.labelset
    left, right, *_ = st.columns(4)
    with left:
        metric = view.metric("msa")
    with right:
        method = view.choices.one("Method", "method", analysis.methods)
    view.show(sections.meanings([metric]), score_tables.by_class(analysis, labelset, method, metric))
    classes = score_tables.class_indices(analysis, metric)
    with st.columns(4)[0]:
        name = view.choices.one("Class", "class", [_ALL, *classes], name=lambda name: name or "All classes")
    view.show(score_tables.by_method(analysis, labelset, metric, classes.get(name)))
    if len(analysis.labelsets) > 1:
        view.show(score_tables.by_labelset(analysis, method, metric, classes.get(name)))
    view.show(score_tables.best_by_class(analysis, labelset), beside_paper(analysis, labelset))
    with st.expander("The metrics and the methods"):
        view.show(sections.meanings(METRICS, analysis.methods))


def ranking(view: View) -> None:
    analysis, fixed = view.analysis, view.analysis.study.select_by
    with st.columns(4)[0]:
        metric = view.metric(fixed)
    view.show(sections.meanings([metric]), Sentences(verdict.findings(analysis, view.labelset, metric), "findings"))
    if metric != fixed:
        say(
            f"The study's verdict rests on {METRIC_NAMES[fixed]}. Trying metrics until one shows a difference finds "
            "some by chance.",
            look="note",
        )
    view.show(*sections.ranking(analysis, view.labelset, metric))


def inference_time(view: View) -> None:
    if platforms := speed.platforms(view.results):
        with st.columns(2)[0]:
            platform = view.choices.one("Runtime and hardware", "platform", platforms)
        view.show(*sections.trade_off(view.analysis, view.labelset, platform))
    view.show(*sections.inference_times(view.results))


def dataset(view: View) -> None:
    view.show(*sections.dataset(view.results.dataset))
