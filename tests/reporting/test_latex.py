"""LaTeX tables, compiled by pdfLaTeX on the narrowest A4 page of the `article` class."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reporting.studies import AWKWARD_CLASSES, AWKWARD_NAME
from vinebench.api.results import read_results
from vinebench.reporting import latex
from vinebench.reporting.report import report_sections
from vinebench.reporting.table import Mean, Table
from vinebench.reporting.tables.trials import trial_table
from vinebench.scoring.analysis import Analysis

STORE = Path(__file__).parents[2] / "results"
NAMES = st.sampled_from(AWKWARD_CLASSES) | st.text("a1_*%&<>=+@|`[]()\\{}$#~^\"',;!-", min_size=1, max_size=8)


def faults_of(tables, folder, size="10pt", encoding="OT1"):
    """Compiles the tables with `booktabs` alone, and returns what LaTeX says does not fit or cannot be printed."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed (Debian: texlive-latex-recommended)")
    body = "\\clearpage\n".join(table.latex() for table in tables)
    preamble = rf"\documentclass[a4paper,{size}]{{article}}\usepackage[{encoding}]{{fontenc}}\usepackage{{booktabs}}"
    (folder / "tables.tex").write_text(f"{preamble}\n\\begin{{document}}\n{body}\\end{{document}}\n", encoding="utf-8")
    command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-draftmode", "tables.tex"]
    status = subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode
    log = (folder / "tables.log").read_text(encoding="latin-1")
    assert status == 0, log[-1500:]
    return re.findall(r"Overfull .*|.*Float too large.*|Missing character.*", log)


@pytest.mark.parametrize("encoding", ["OT1", "T1"])
def test_every_table_of_the_published_study_fits_the_page(tmp_path, encoding):
    (results,) = read_results("reference", STORE)
    parts = [part for parts in report_sections(Analysis(results)).values() for part in parts]
    tables = [*(part for part in parts if isinstance(part, Table)), trial_table(results, "BLDO")]
    assert len(tables) > 20
    assert faults_of(tables, tmp_path, encoding=encoding) == []


@pytest.mark.parametrize("size", ["10pt", "12pt"])
def test_wide_long_and_awkward_tables_fit_the_page(tmp_path, size):
    classes = [*AWKWARD_CLASSES, "řez", "WWW MMM", "x" * 60, "Pedestrian", "SignSymbol", "--flag"]
    scores = [[f"deeplabv3plus:resnext50_32x4d@lr={n}", *[Mean.of([n, 100])] * len(classes)] for n in range(150)]
    marked = [(row, column) for row in range(len(scores)) for column in range(1, len(classes) + 1)]
    causes = [["W" * 90, "Out of memory, at /a/long/path" + "/folder" * 40], ["`a`", "word " * 150]]
    tables = [
        Table(AWKWARD_NAME, ["Model", *classes], scores, "A note. " * 60, ["A caveat."], marked),
        Table("Text", ["", ""], [*causes, *([name, name] for name in classes)]),
        Table("No rows", ["a", "b"], []),
    ]
    assert faults_of(tables, tmp_path, size) == []


def test_a_table_that_is_cut_keeps_every_cell_beside_its_row_and_under_its_heading():
    rows = [[f"row{row}", *(100.0 * row + column for column in range(30))] for row in range(70)]
    source = Table("T", ["Name", *(f"c{column}" for column in range(30))], rows, caveats=["Beware."]).latex()
    found = []
    for head, body in re.findall(r"\\toprule\n(.*?) \\\\\n\\midrule\n(.*?)\\bottomrule", source, re.S):
        for name, *cells in (line.removesuffix(r" \\").split(" & ") for line in body.splitlines()):
            found += [(name, heading, float(cell)) for heading, cell in zip(head.split(" & ")[1:], cells, strict=True)]
    assert sorted(found) == sorted((f"row{r}", f"c{c}", 100.0 * r + c) for r in range(70) for c in range(30))
    assert source.count("Beware.") == source.count(r"\begin{table}") > 1


@given(NAMES)
def test_names_stay_text(name):
    row = Table("T", ["a"], [[name]]).latex().partition("\\midrule\n")[2].partition(" \\\\\n")[0]
    assert row == latex.escape(name)
    assert not re.search(r"[\\&%$#_{}~^<>|`\[*]", re.sub(r"\\[&%$#_{}]|\\text[a-z]+\{\}|\{[\[*]?\}", "", row))
    assert "--" not in row
