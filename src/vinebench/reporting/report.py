"""The report: one self-contained HTML file, and its tables, figures and methods paragraph as files for a paper."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

import jinja2
import vl_convert

from vinebench.errors import choose
from vinebench.output_folder import OutputFolder
from vinebench.reporting import latex, sections
from vinebench.reporting.chart_layout import FONT, to_svg
from vinebench.reporting.glossary import of_labelset
from vinebench.reporting.methods_text import methods_paragraph
from vinebench.reporting.sections import Part, Sentences
from vinebench.reporting.summary import summarise
from vinebench.reporting.table import Table
from vinebench.reporting.tables import means, speed
from vinebench.reporting.tables import paper as paper_tables
from vinebench.reporting.tables import scores as score_tables
from vinebench.reporting.tables.trials import flat_table, not_ready_table
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.metrics import METRICS, Metric
from vinebench.scoring.results import Results
from vinebench.text import counted, one_line

REPORT = "report.html"
_LEADERS = 30
_WIDTHS = {"wide": 720, "narrow": 358}
"""In pixels. The page holds each chart at both, since a chart that is scaled down to a phone cannot be read."""
_FOOTER_LETTERS = 120


def write_report(results: Results, folder: Path, metric: str | None = None) -> Path:
    """Writes the report's files, and returns the path of its page.

    Without a metric, the tables by class and method are in MSA, and the tests in the metric that the study selects by.
    """
    contents = report_files(Analysis(results), choose("metric", metric, METRICS) if metric else None)
    OutputFolder(folder, "report", contents).replace_all(contents.items())
    return folder / REPORT


def report_files(analysis: Analysis, metric: Metric | None = None) -> dict[str, bytes]:
    """Returns the content of each of the report's files, by its path in the folder."""
    results = analysis.results
    content = report_sections(analysis, metric)
    paragraphs = methods_paragraph(analysis).split("\n\n")
    content["Methods"].insert(0, Sentences(paragraphs))
    texts = {
        "methods.txt": "\n\n".join(paragraphs) + "\n",
        "methods.tex": "\n\n".join(map(latex.escape, paragraphs)) + "\n",
        "summary.json": summarise(analysis).model_dump_json(indent=2),
        "trials.csv": flat_table([results]).csv(),
    }
    binaries: dict[str, bytes] = {}
    drawn: dict[int, dict[str, str]] = {}
    seen: Counter[str] = Counter()
    for part in (part for parts in content.values() for part in parts if not isinstance(part, Sentences)):
        stem = f"{'tables' if isinstance(part, Table) else 'figures'}/{sections.file_stem(part.title)}"
        seen[stem] += 1
        stem += f"_{seen[stem]}" if seen[stem] > 1 else ""
        if isinstance(part, Table):
            texts |= {f"{stem}.csv": part.csv(), f"{stem}.tex": part.latex()}
        else:
            drawn[id(part)] = {name: to_svg(part.chart, width) for name, width in _WIDTHS.items()}
            texts[f"{stem}.svg"] = _standalone(drawn[id(part)]["wide"], results.caveats)
            binaries[f"{stem}.pdf"] = vl_convert.svg_to_pdf(texts[f"{stem}.svg"])
    done = sum(trial.status == "done" for trial in results.every_trial)
    template = (files("vinebench.reporting") / "report.html").read_text(encoding="utf-8")
    texts[REPORT] = jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        name=results.study.name,
        subtitle=f"{done:,} of {counted(len(results.every_trial), 'trial')} finished, on the {results.dataset.name} "
        f"dataset. Last run on {results.revision.updated:%Y-%m-%d}.",
        style=sections.STYLE,
        sections={title: parts for title, parts in content.items() if parts},
        drawings=lambda figure: drawn[id(figure)],
    )
    return {name: text.encode() for name, text in texts.items()} | binaries


def report_sections(analysis: Analysis, metric: Metric | None = None) -> dict[str, list[Part]]:
    """Returns the report's sections by heading, in reading order. A section may be empty."""
    results, labelsets = analysis.results, analysis.labelsets
    shown = metric or "msa"
    content: dict[str, list[Part]] = {}

    def heading(title: str, labelset: str) -> str:
        return of_labelset(title, labelset, results.dataset.labelsets)

    for labelset in labelsets:
        content[heading("Verdict", labelset)] = [
            Sentences(results.caveats, "caveat"),
            sections.verdict(analysis, labelset),
            sections.leaders(analysis, labelset, _LEADERS),
            not_ready_table(results, labelset),
            paper_tables.beside_paper(analysis, labelset),
        ]
        content[heading("Number of labels", labelset)] = sections.label_curves(analysis, labelset, metric)
    content["Missing trials"] = sections.problems(results)
    for labelset in labelsets:
        content[heading("Scores", labelset)] = [
            sections.meanings([shown]),
            score_tables.by_method(analysis, labelset, shown),
            *(score_tables.by_class(analysis, labelset, m, shown) for m in analysis.grid(labelset, shown).methods),
            score_tables.best_by_class(analysis, labelset),
            means.seed_table(results, labelset, wide=False, metric=metric),
            means.fold_table(results, labelset),
        ]
        content[heading("Ranking", labelset)] = sections.ranking(analysis, labelset, metric or analysis.study.select_by)
    if len(labelsets) > 1:
        content["Label sets"] = [score_tables.by_labelset(analysis, method, shown) for method in analysis.methods]
    fronts = (sections.trade_off(analysis, name, each) for name in labelsets for each in speed.platforms(results)[:1])
    content["Inference time"] = [*sections.inference_times(results), *(part for parts in fronts for part in parts)]
    content["Dataset"] = sections.dataset(results.dataset)
    content["Methods"] = [sections.meanings(METRICS)]
    return {title: sections.presentable(parts, results) for title, parts in content.items()}


def _standalone(svg: str, caveats: Sequence[str]) -> str:
    """Returns a drawn chart for use outside the report: on white, and with the caveats below it."""
    drawing = ElementTree.fromstring(svg).attrib
    width, height = float(drawing["width"]), float(drawing["height"])
    lines = [line for caveat in caveats for line in textwrap.wrap(one_line(caveat), _FOOTER_LETTERS)]
    footer = "".join(f'<text x="5" y="{height + 14 * n}">{escape(line)}</text>' for n, line in enumerate(lines, 1))
    size = f'width="{width}" height="{height + 14 * len(lines) + 6}"'
    style = f'font-family="{FONT}" font-size="11" fill="#565c66"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}><rect {size} fill="white"/>{svg}<g {style}>{footer}</g></svg>'
    )
