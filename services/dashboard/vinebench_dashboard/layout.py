"""The frame around the pages: navigation, the choice of study, notices, and the refresh."""

import json
import shlex
from collections.abc import Callable
from html import escape
from pathlib import Path
from urllib.parse import urlencode

import streamlit as st

from vinebench.errors import UserError
from vinebench.reporting.sections import STYLE
from vinebench.scoring.analysis import Analysis
from vinebench.store import open_store
from vinebench.store.ledger import Ledger
from vinebench.text import counted
from vinebench_dashboard.choices import Choices
from vinebench_dashboard.feeds import Feed, StudyList, StudyNames, StudyState, StudyStates
from vinebench_dashboard.trial_links import SLOT_KEYS, linked_trial
from vinebench_dashboard.view import View, link_html, say
from vinebench_dashboard.views import label_review, overview, predictions, pseudolabels, tables, trial

PAGES = {
    "overview": ("Overview", overview.show),
    "scores": ("Scores", tables.scores),
    "ranking": ("Ranking", tables.ranking),
    "time": ("Inference time", tables.inference_time),
    "predictions": ("Predictions", predictions.show),
    "pseudolabels": ("Pseudo-labels", pseudolabels.show),
    "labels": ("Labels worth checking", label_review.show),
    "trial": ("Trial", trial.show),
    "dataset": ("Dataset", tables.dataset),
}
_HOME = "overview"
_KNOWN_STUDIES = "known studies"
_STYLE = STYLE + Path(__file__).with_name("style.css").read_text(encoding="utf-8")

# The keys of the URL that lose their meaning when the label set, the results or the study change.
_OF_LABELSET = ("teachers", "frame")
_OF_RESULTS = (*_OF_LABELSET, *SLOT_KEYS, "trial", "trials", "platform")
_OF_STUDY = (*_OF_RESULTS, "results", "labelset", "class", "compare", "image", "unlabelled")


def show_dashboard(url: str) -> None:
    """Draws the page that the browser's address names, for the store at `url`."""
    pages = [
        st.Page(lambda: None, title=title, url_path=path, default=path == _HOME) for path, (title, _) in PAGES.items()
    ]
    page = st.navigation(pages, position="hidden")
    st.set_page_config(page_title=f"{page.title} · vinebench", layout="wide")
    page.run()
    st.html(f"<style>{_STYLE}</style>")
    choices, names = Choices(page.url_path or _HOME), _names(url)
    navigation, end = st.sidebar.container(), st.container(key="unseen")
    wanted = set(choices.wanted("study"))
    is_new_tab = _KNOWN_STUDIES not in st.session_state and not names.error
    if names.value and (is_new_tab or not (wanted and wanted <= set(names.value.names))):
        names.refresh()  # A study may have only just begun: the link's, the newest, or one that is no news to this tab.
    studies, error = names.poll(), names.error
    if studies and studies.names:
        _show_study(url, studies, choices)
        navigation.html(_navigation(choices))
    else:
        _watch(lambda: (names.poll(), names.error), (studies, error))
        _show_no_study(url, [error] if error else studies.problems if studies else [])
    with end:
        choices.publish()


def _show_study(url: str, studies: StudyList, choices: Choices) -> None:
    with st.sidebar:
        study = choices.one("Study", "study", sorted(studies.names), studies.names[0], pin=True, forget=_OF_STUDY)
    names, feed = _names(url), _study(url, study)
    state = feed.poll()

    def outline(studies: StudyList | None, state: StudyState | None) -> object:
        progress = state and choices.path == _HOME and overview.progress_outline(state)
        return studies, feed.error, state and state.analyses, progress

    _watch(lambda: outline(names.poll(), feed.poll()), outline(studies, state))
    title, show_page = PAGES[choices.path]
    st.header(title, anchor=False)
    notices = st.container()
    if state:
        with st.sidebar:
            analysis, labelset = _choose_results(state, choices)
        stale = [f"These results are no longer being refreshed. {feed.error}"] if feed.error else []
        say(*stale, *analysis.results.caveats, look="caveat")
        try:
            show_page(View(_ledger(url).store, state, analysis, labelset, choices))
        except UserError as error:
            say(str(error), look="caveat")
    else:
        say(f"The study {study} cannot be read. {feed.error}", "This page keeps trying.", look="caveat")
    with notices:
        # Studies that cannot be read are named on the first page, and where they may explain a notice.
        problems = studies.problems if choices.notices or choices.path == _HOME else []
        say(*choices.notices, *problems, look="caveat")
        _announce_new_studies(studies.names, study)


def _choose_results(state: StudyState, choices: Choices) -> tuple[Analysis, str]:
    """Returns the results and the label set to show. Where the URL names neither, they are its trial's."""
    by_key = {"": state.analyses[0]} | {_revision_key(each): each for each in state.analyses[1:]}
    linked = linked_trial(state.analyses, choices)
    default = next((key for key, each in by_key.items() if linked and each is linked.analysis), "")
    if default and not choices.wanted("results"):
        choices.notices.append("A later run dropped or replaced this trial, so this page shows the earlier results.")
    key = default
    if len(by_key) > 1:
        names = {key: _revision_name(each) if key else "Current" for key, each in by_key.items()}
        key = choices.one("Results", "results", list(by_key), default, name=names.__getitem__, forget=_OF_RESULTS)
    elif choices.wanted("results"):
        choices.refuse("results", "The earlier results of this link are no longer stored. These are the current ones.")
    analysis, own = by_key[key], linked.trial.slot.labelset if linked else None
    return analysis, choices.one("Label set", "labelset", analysis.labelsets, own, pin=True, forget=_OF_LABELSET)


def _navigation(choices: Choices) -> str:
    links = (
        link_html(choices.link("" if path == _HOME else path), title, current=path == choices.path)
        for path, (title, _) in PAGES.items()
    )
    return f'<nav class="pages" data-refused="{escape(json.dumps(choices.refused))}">{"".join(links)}</nav>'


def _announce_new_studies(studies: list[str], shown: str) -> None:
    """Links to the studies that have appeared since this browser tab was opened, until they have been visited."""
    known: set[str] = st.session_state.setdefault(_KNOWN_STUDIES, set(studies))
    known.add(shown)
    if new := [name for name in studies if name not in known]:
        links = ", ".join(link_html(f"./?{urlencode({'study': name})}", escape(name)) for name in new)
        opening = "A new study has started" if len(new) == 1 else "New studies have started"
        st.html(f'<div class="sentences findings"><p>{opening}: {links}.</p></div>')


@st.cache_resource(show_spinner=False)
def _ledger(url: str) -> Ledger:
    return Ledger(open_store(url))


@st.cache_resource(show_spinner=False)
def _names(url: str) -> Feed[StudyList]:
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


def _show_no_study(url: str, problems: list[str]) -> None:
    if problems:
        st.header("The store cannot be read", anchor=False)
        say(*problems, look="caveat")
        say("This page keeps trying.")
        return
    absent = "://" not in url and not Path(url).exists()
    st.header("No studies yet", anchor=False)
    say(f"The folder {url} does not exist." if absent else f"The store {url} holds no studies.", look="caveat")
    say("If your studies are elsewhere, start the dashboard with --store, or set VINEBENCH_STORE.")
    say("Otherwise start a study, and it will appear here:")
    st.code(f"vinebench run demo --store {shlex.quote(url)}", language=None, wrap_lines=True)


def _revision_key(analysis: Analysis) -> str:
    return f"{analysis.results.revision.updated:%Y%m%dT%H%M%S.%f}"


def _revision_name(analysis: Analysis) -> str:
    results = analysis.results
    return f"Earlier: {results.revision.updated:%Y-%m-%d %H:%M}, {counted(len(results.trials), 'trial')}"
