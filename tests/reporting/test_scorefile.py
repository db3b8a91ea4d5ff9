import unicodedata

import numpy as np
import pytest

from tests.commandline import vinebench
from vinebench.errors import UserError
from vinebench.reporting.method_comparison import compare
from vinebench.scoring.score_file import read_grid

CLEAN = "model,plain,mixé\na,71.5,72.25\nb,60.5,64.5\nc,80,79.5\n"
SCORES = [[71.5, 72.25], [60.5, 64.5], [80, 79.5]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def save(tmp_path):
    def save(content):
        (tmp_path / "scores.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "scores.csv"

    return save


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        EUROPEAN,
        unicodedata.normalize("NFD", CLEAN),
        "sep=;\n" + EUROPEAN,
        "Table 3,,\nExported,2024,\n,,\n" + CLEAN + ",,\nAverage,70.7,72.1\n",
        'model,plain,mixé\na,"71,5","72,25"\nb,"60,5","64,5"\nc,80,"79,5"\n',
        "model,plain,mixé,,\na, 71.5% ,72.25%,,\nb,60.5%,64.5%,,\nc,80%,79.5%,,\n",
        "model,plain,mixé,notes\na,71.5 ± 0.2,72.25*,good\nb,60.5 (2),64.5 (1),\nc,80,79.5,rerun\n",
        ",model,plain,mixé,Mean\n0,a,71.5,72.25,71.9\n1,b,60.5,64.5,62.5\n2,c,80,79.5,79.8\n",
        CLEAN.replace("\na", "\n,%,%\na"),
        "plain,mixé,model,seed\n71.5,72.25,a,0\n60.5,64.5,b,0\n80,79.5,c,0\n",
        "model,seed,plain,mixé\na,0,71,72\na,1,72,72.5\nb,0,60.5,64.5\nc,0,80,79.5\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(save, content):
    grid, _ = read_grid(save(content), None, True)
    assert grid.methods == ("plain", "mixé")
    blocks, scores = grid.paired(list(grid.methods))
    assert (blocks, scores.tolist()) == (["a", "b", "c"], SCORES)


@pytest.mark.parametrize(
    "content", ["plain,mix\n71.5,72.25\n60.5,64.5\n80,79.5", "fold,plain,mix\n1,71.5,72.25\n2,60.5,64.5\n5,80,79.5"]
)
def test_blocks_need_no_names(save, content):
    assert read_grid(save(content), None, True)[0].scores[..., 0].tolist() == SCORES


@pytest.mark.parametrize("name", ["max", "Mean", "Standard", "SD", "Score", "std"])
def test_a_method_or_a_block_may_be_named_like_a_summary(save, name):
    grid, notes = read_grid(save(f"set,gem,attn,{name}\na,1.5,2.5,1.2\nb,1.5,3.5,2.0"), None, True)
    assert (grid.methods, notes) == (("gem", "attn", name), [])
    if name != "Mean":
        assert read_grid(save(f"{CLEAN}{name},66,67.5"), None, True)[0].blocks == ("a", "b", "c", name)


def test_summaries_are_known_by_their_numbers(save):
    table = "model,plain,mixé,SD,Avg. rank\na,71.5,72.25,0.53,2\nb,60.5,64.5,2.83,3\nc,80,79.5,0.35,1\n"
    grid, notes = read_grid(save(table + "Mean,70.7,72.1,,\nSD,9.8,7.5,,\nMax,80,79.5,,"), None, True)
    assert grid.scores[..., 0].tolist() == SCORES
    assert notes == ["Left out as summaries of the other scores: Mean, SD, Max, SD and Avg. rank."]


def test_a_czech_name_is_never_read_as_a_danish_one(save):
    path = save(CLEAN.replace("mixé", "řez").encode("cp1250"))
    for encoding in (None, "czech"):
        with pytest.raises(UserError, match="--encoding"):
            compare(path, encoding=encoding)
    assert "řez" in vinebench("stats", path, "--encoding", "windows-1250").stdout


@pytest.mark.parametrize("name", ["Taë Lörâ-Biçsänü", "Туно", "砂辞表コギ", "✅ 👩‍🔧", "41 µm"])
def test_names_in_any_script_are_kept(save, name):
    assert read_grid(save(CLEAN.replace("mixé", name)), None, True)[0].methods == ("plain", name)


def test_incomplete_rows_and_empty_columns_are_named(save):
    notes = " ".join(compare(save("model,plain,mix,none\na,1.5,2,\nb,2.5,3,\nc,n/a,4,\n")).notes)
    assert "having no scores: none" in notes
    assert "missing scores: c" in notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "fewer than two columns"),
        (b"PK\x03\x04\x00\x00\x08\x00", "not a text file"),
        (CLEAN.replace("64.5", "6A.5"), "Line 3, column 3: '6A.5' is not a number"),
        (EUROPEAN.replace("64,5", "64.5"), "another decimal mark"),
        ("set;a;b\nx;1,234;987\ny;900;800", "--decimal"),
        ("set,a,b\nx,85%,0.9\ny,80%,70%", "among percentages"),
        (CLEAN.partition("\n")[2], "names every column"),
        (CLEAN.replace("mixé", "plain"), "Several columns are named 'plain'"),
        ("model,method,msa,miou\na,plain,1.5,2\na,mix,2.5,3", "methods stand in the rows"),
        ("a,b,c\n85,80,70\n70,75,60", "could name the rows or be scores"),
        ("set,a,b,SD\nx,71.5,75.5,0.3\ny,61.5,65.5,0.2", "'SD' could hold scores or their standard deviations"),
        ("set,a,b\nx,1.5,2.5", "two rows or more"),
        pytest.param("x" * 5_000_001, "limit of 5 MB", id="huge"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(save, content, message):
    with pytest.raises(UserError, match=message):
        compare(save(content))


def test_the_decimal_mark_can_be_given(save):
    path = save("set;a;b\nx;1,234;987\ny;900;800")
    assert [np.ravel(read_grid(path, mark, True)[0].scores)[0] for mark in ("point", "comma")] == [1234, 1.234]


def test_a_missing_file_is_a_message(tmp_path):
    assert "Cannot read" in vinebench("stats", tmp_path / "none.csv", status=2).stderr
