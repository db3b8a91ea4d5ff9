"""The pages that hold only the report's tables and figures, with a choice of what they show."""

import streamlit as st

from vinebench.reporting import sections, verdict
from vinebench.reporting.sections import Sentences
from vinebench.reporting.tables import means, speed
from vinebench.reporting.tables import scores as score_tables
from vinebench.reporting.tables.paper import beside_paper
from vinebench.scoring.metrics import METRICS
from vinebench_dashboard.view import View, say


def scores(view: View) -> None:
    analysis, labelset = view.analysis, view.labelset
    left, middle, right = st.container(width=900).columns(3)
    with left:
        metric = view.choose_metric("msa")
    with middle:
        method = view.choices.one("Method", "method", analysis.grid(labelset, metric).methods or analysis.methods)
    class_index = None
    if classes := score_tables.class_indices(analysis, metric):
        with right:
            class_index = classes.get(view.choose_class())
    view.show(sections.meanings([metric]))
    view.explain_methods()
    view.show(
        score_tables.by_class(analysis, labelset, method, metric),
        score_tables.by_method(analysis, labelset, metric, class_index),
    )
    if len(analysis.labelsets) > 1:
        view.show(score_tables.by_labelset(analysis, method, metric, class_index), about=[method])
    view.show(
        means.seed_table(view.results, labelset, wide=False, metric=metric),
        means.fold_table(view.results, labelset),
        means.subset_table(view.results, labelset, metric),
        score_tables.best_by_class(analysis, labelset),
        beside_paper(analysis, labelset),
    )
    with st.expander("All metrics"):
        view.show(sections.meanings(METRICS))


def ranking(view: View) -> None:
    analysis, fixed = view.analysis, view.analysis.study.select_by
    with st.container(width=290):
        metric = view.choose_metric(fixed)
    view.show(Sentences(verdict.findings(analysis, view.labelset, metric), "findings"))
    view.explain_methods()
    view.show(sections.meanings([metric]))
    if metric != fixed:
        say(
            f"The study's verdict rests on {METRICS[fixed].title}. Trying metrics until one shows a difference finds "
            "some by chance.",
            look="note",
        )
    view.show(*sections.label_curves(analysis, view.labelset, metric))
    view.show(*sections.ranking(analysis, view.labelset, metric))


def inference_time(view: View) -> None:
    if platforms := speed.platforms(view.results):
        with st.container(width=600):
            platform = view.choices.one("Runtime and hardware", "platform", platforms)
        view.show(*sections.trade_off(view.analysis, view.labelset, platform), about=[view.labelset, platform])
    view.show(*sections.inference_times(view.results), about=[])


def dataset(view: View) -> None:
    view.show(*sections.dataset(view.results.dataset), about=[])
