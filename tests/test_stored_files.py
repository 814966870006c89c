"""Files that an earlier release stored open whole."""

import csv
import json
from pathlib import Path

import pytest

import splatscore
from splatscore.reporting.assembly.loading import load_answer
from splatscore.reporting.kinds import all_kinds, function_for

STORED = Path(__file__).parent / "stored"
ANSWERS = sorted(STORED.glob("*/*.json"))


def lost_values(stored, opened, place=""):
    """The places in `stored` whose value is missing from `opened`, or differs there."""
    if isinstance(stored, dict) and isinstance(opened, dict):
        pairs = [(value, opened.get(key, "absent"), f"{place}/{key}") for key, value in stored.items()]
    elif isinstance(stored, list) and isinstance(opened, list) and len(stored) == len(opened):
        pairs = [(*values, f"{place}/{index}") for index, values in enumerate(zip(stored, opened, strict=True))]
    else:
        return [] if stored == opened else [place]
    return [lost for pair in pairs for lost in lost_values(*pair)]


@pytest.mark.parametrize("file", ANSWERS, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_stored_answer_loses_nothing(file):
    answer = load_answer(file)
    assert lost_values(json.loads(file.read_text()), answer.to_dict()) == []
    assert len(str(answer).splitlines()) > 1
    assert len(answer.to_pandas()) > 0


@pytest.mark.slow
def test_stored_answers_give_a_page(tmp_path):
    made = splatscore.report(*ANSWERS, output=tmp_path / "page.html", no_pictures=True)
    assert made.path.read_text(encoding="utf-8").count("<section") >= len(ANSWERS)


def test_a_stored_table_holds_the_scores_of_its_result():
    table, result = STORED / "0.1.0/result.csv", splatscore.load_result(STORED / "0.1.0/result.json")
    assert [float(row["psnr"]) for row in csv.DictReader(table.read_text().splitlines())] == [
        view.scores["psnr"] for view in result.views
    ]
    comparison = splatscore.compare(result, table, names="json,csv", metrics="psnr,foreground/psnr")
    assert [item.mean for item in comparison.comparisons] == [0, 0]


def test_an_old_result_does_not_claim_to_be_held_out():
    result = splatscore.load_result(STORED / "0.1.0/result.json")
    assert result.held_out is None and result.decisions == {}


@pytest.mark.parametrize("kind", all_kinds(), ids=lambda kind: kind.__name__)
def test_every_kind_of_answer_has_its_tables(kind):
    assert issubclass(kind, splatscore.Answer)
    assert callable(function_for(kind, "blocks")) and callable(function_for(kind, "rows"))
