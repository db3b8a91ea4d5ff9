"""The visitor's choices. The URL holds them all, so Back, Reload and a copied link each show the same page."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from urllib.parse import urlencode

import streamlit as st

from vinebench.errors import unknown
from vinebench.text import fold

Query = dict[str, list[str]]

_ROUTER_SCRIPT = Path(__file__).with_name("router.js").read_text(encoding="utf-8")


class Choices:
    """Reads the URL at the start of one run of the script, draws widgets from it, and writes it once at the end.

    Only drop-down lists are used: they show their options as text, where radio buttons would read them as Markdown.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.notices: list[str] = []
        """A sentence for each thing that the URL asks for and the page cannot show."""
        self._url: Query = {key: st.query_params.get_all(key) for key in st.query_params}
        # What widgets have changed since the URL was last written. It outlives a run that a second click interrupts.
        self._changes: Query = st.session_state.setdefault("unpublished changes", {})
        self._query = self._url | self._changes
        self._pins: Query = {}
        self._replacements: Query = {}

    @property
    def refused(self) -> list[str]:
        """The keys of the URL that cannot be followed."""
        return list(self._replacements)

    def wanted(self, key: str) -> list[str]:
        """Returns the values that the URL gives a key, whether or not they are valid."""
        return [value for value in self._query.get(key, []) if value]

    def find(self, kind: str, key: str, options: Collection[str]) -> list[str]:
        """Returns the options that the URL names, in any letter case, and notes the names that match none."""
        folded = {fold(option): option for option in options}
        found = []
        for value in self.wanted(key):
            if (option := value if value in options else folded.get(fold(value.strip()))) is not None:
                found.append(option)
            else:
                self.refuse(key, unknown(kind, value, filter(None, options)))
        return list(dict.fromkeys(found))

    def refuse(self, key: str, reason: str) -> None:
        """Says why a key of the URL cannot be followed. The key and the notice stay until the visitor moves on."""
        self._replacements[key] = []
        if not self._changes:  # Otherwise the visitor's own click has just outdated the key.
            self.notices.append(reason)

    def pin(self, key: str, *values: str) -> None:
        """Writes a default into the URL, so that the page keeps it when the default changes."""
        (self._replacements if key in self._replacements else self._pins)[key] = list(values)

    def one(
        self,
        label: str,
        key: str,
        options: Sequence[str],
        default: str | None = None,
        *,
        name: Callable[[str], str] = str,
        pin: bool = False,
        forget: Collection[str] = (),
    ) -> str:
        """Draws a drop-down list for a key, and returns its value. Choosing the option "" removes the key."""
        notices = len(self.notices)
        found = self.find(label.lower(), key, options)
        value = found[0] if found else default if default is not None and default in options else options[0]
        if len(self.notices) > notices:
            self.notices[-1] += f" This page shows {name(value)}."
        if pin:
            self.pin(key, value)
        self.select(label, key, dict(zip(_distinct(map(name, options)), options, strict=True)), value, forget)
        return value

    def select(self, label: str, key: str, options: dict[str, str], value: str, forget: Collection[str] = ()) -> None:
        """Draws a drop-down list of name → value. A click sets `key` and removes the keys in `forget`."""
        names, index = list(options), list(options.values()).index(value)
        widget = _widget_key(label, names[index])

        def changed() -> None:
            nonlocal value
            # After an interrupted run, Streamlit also reports widgets that nobody has touched.
            if (clicked := options[st.session_state[widget]]) != value:
                value = clicked
                self._changes.update({each: [] for each in forget} | {key: [clicked]})

        st.container(key=f"choice {label}").selectbox(label, names, index, key=widget, on_change=changed)

    def select_several(self, label: str, key: str, names: dict[str, str], values: list[str], most: int) -> None:
        """Draws a list in which several options can be chosen. `names` maps each value to its name."""
        options = dict(zip(_distinct(names.values()), names, strict=True))
        chosen = [name for value in values for name, option in options.items() if option == value]
        widget = _widget_key(label, chosen)

        def changed() -> None:
            if (clicked := [options[name] for name in st.session_state[widget]]) != self._changes.get(key, values):
                self._changes[key] = clicked

        st.container(key=f"choice {label}").multiselect(
            label, list(options), chosen, key=widget, max_selections=most, on_change=changed
        )

    def link(self, path: str, **changes: str) -> str:
        """Returns the address of a page with the present choices. Call it after the page has made its own."""
        query = self._settled() | {key: [value] for key, value in changes.items()}
        return f"./{path}?{urlencode(_without_blanks(query), doseq=True)}"

    def publish(self) -> None:
        """Writes the URL. A click adds one entry to the browser's history, and a pinned default adds none."""
        pins = {key: values for key, values in self._pins.items() if values != self._url.get(key, [])}
        if self._changes:
            st.query_params.from_dict(self._settled())
            self._changes.clear()
            pins = {}
        router = st.components.v2.component("router", js=_ROUTER_SCRIPT)
        router(key="router", data={"path": self.path, "query": self._url, "pins": pins})

    def _settled(self) -> Query:
        return _without_blanks(self._query | self._pins | self._replacements)


def _widget_key(label: str, value: object) -> str:
    """Returns the key of a widget that shows `value`. One that shows another value is replaced, and not set.

    A browser that has not yet taken a value that was set would send the old one back, which looks like a click.
    """
    generations: Counter[str] = st.session_state.setdefault("widget generations", Counter())
    generations[label] += st.session_state.get(f"{label} {generations[label]}") != value
    return f"{label} {generations[label]}"


def _without_blanks(query: Query) -> Query:
    return {key: values for key, values in query.items() if any(values)}


def _distinct(names: Iterable[str]) -> list[str]:
    """Numbers the second and later uses of a name."""
    uses: Counter[str] = Counter()
    distinct = []
    for name in names:
        uses[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return distinct
