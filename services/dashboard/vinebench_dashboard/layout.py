"""The frame around the pages: navigation, the choice of study, and the refresh."""

import shlex
from collections.abc import Callable
from pathlib import Path

import streamlit as st

from vinebench.errors import UserError, unknown
from vinebench.reporting.sections import STYLE
from vinebench.scoring.analysis import Analysis
from vinebench.store import Missing, open_store
from vinebench.store.ledger import Ledger
from vinebench.text import counted
from vinebench_dashboard.choices import Choices
from vinebench_dashboard.feeds import Feed, StudyNames, StudyState, StudyStates
from vinebench_dashboard.view import View, say
from vinebench_dashboard.views import overview, predictions, pseudolabels, tables, trial

PAGES = {
    "overview": ("Overview", overview.show),
    "scores": ("Scores", tables.scores),
    "ranking": ("Ranking", tables.ranking),
    "time": ("Inference time", tables.inference_time),
    "predictions": ("Predictions", predictions.show),
    "pseudolabels": ("Pseudo-labels", pseudolabels.show),
    "trial": ("Trial", trial.show),
    "dataset": ("Dataset", tables.dataset),
}
_STYLE = STYLE + Path(__file__).with_name("style.css").read_text(encoding="utf-8")
_CURRENT = "current"


def show_dashboard(url: str) -> None:
    paths = list(PAGES)
    links = [st.Page(lambda: None, title=PAGES[path][0], url_path=path, default=path == paths[0]) for path in paths]
    page = st.navigation(links)
    st.set_page_config(page_title=f"{page.title} · vinebench", layout="wide")
    page.run()
    st.html(f"<style>{_STYLE}</style>")
    choices, names = Choices(), _names(url)
    if names.value and not set(choices.wanted("study")) <= set(names.value):
        names.refresh()  # The link may be to a study that has only just begun.
    studies, error = names.poll(), names.error
    if not studies:
        _watch(lambda: (names.poll(), names.error), (studies, error))
        _show_no_study(url, error)
        return
    with st.sidebar:
        study = choices.one("Study", "study", sorted(studies), studies[0])
    feed = _study(url, study)
    state = feed.poll()
    path = page.url_path or paths[0]

    def outline(state: StudyState | None) -> object:
        progress = state and path == "overview" and overview.progress_outline(state.live)
        return names.poll(), feed.error, state and state.analyses, progress

    _watch(lambda: outline(feed.poll()), outline(state))
    if not state:
        _show_no_study(url, feed.error)
        return

    revisions = {_revision_key(each): each for each in state.analyses[1:]}
    with st.sidebar:
        analysis = state.analyses[0]
        if revisions:
            shown = {_CURRENT: "Current"} | {key: _revision_name(each) for key, each in revisions.items()}
            analysis = revisions.get(choices.one("Results", "results", list(shown), name=shown.__getitem__), analysis)
        labelset = choices.one("Label set", "labelset", analysis.labelsets)
    st.header(page.title, anchor=False)
    warnings = [
        f"{unknown('study', name, studies)} This is {study}." for name in set(choices.wanted("study")) - {study}
    ]
    if feed.error:
        warnings.append(f"These results are no longer being refreshed. {feed.error}")
    say(*warnings, *analysis.results.caveats, look="caveat")
    view = View(_ledger(url).store, analysis, labelset, choices, state.live)
    try:
        PAGES[path][1](view)
    except Missing as error:
        say("These pictures are missing from the store.", str(error), look="caveat")
    except UserError as error:
        say(str(error), look="caveat")
    choices.publish()


@st.cache_resource(show_spinner=False)
def _ledger(url: str) -> Ledger:
    return Ledger(open_store(url))


@st.cache_resource(show_spinner=False)
def _names(url: str) -> Feed[list[str]]:
    return Feed(StudyNames(_ledger(url)))


@st.cache_resource(show_spinner=False, max_entries=8)
def _study(url: str, study: str) -> Feed[StudyState]:
    return Feed(StudyStates(_ledger(url), study))


def _watch(outline: Callable[[], object], drawn: object) -> None:
    """Draws the page again when the store has changed, and only then.

    Keep this the only timed fragment. A second one, firing during the rerun, makes Streamlit drop parts of the page.
    """

    @st.fragment(run_every=1)
    def check() -> None:
        if outline() != drawn:
            st.rerun()

    with st.sidebar:
        check()


def _show_no_study(url: str, error: str | None) -> None:
    if error:
        st.header("The store cannot be read", anchor=False)
        say(error, look="caveat")
        say("This page keeps trying.")
    else:
        st.header("No studies yet", anchor=False)
        say(f"The store {url} holds none. Start one, and it will appear here:")
        st.code(f"vinebench run demo --store {shlex.quote(url)}", language=None)
        say("If your studies are elsewhere, start the dashboard with --store, or set VINEBENCH_STORE.")


def _revision_key(analysis: Analysis) -> str:
    return f"{analysis.results.revision.updated:%Y%m%dT%H%M%S.%f}"


def _revision_name(analysis: Analysis) -> str:
    results = analysis.results
    return f"Earlier: {results.revision.updated:%Y-%m-%d %H:%M}, {counted(len(results.trials), 'trial')}"
