import re
import sys

import pytest

from splatscore.cli.terminal import print_blocks
from splatscore.reporting.blocks import Table


def test_a_title_is_not_wrapped_to_a_narrow_table(capsys):
    title = "A title that is far wider than its table"
    print_blocks([Table(["a"], [["1"]], title)])
    assert capsys.readouterr().out.splitlines()[0] == title


@pytest.mark.parametrize("width", [40, 60, 80, 100])
def test_a_narrow_terminal_breaks_no_name_and_no_number(capsys, monkeypatch, width):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setenv("TERM", "xterm")
    numbers = [f"{k}.1857" for k in range(8)] + ["[+3.713, +6.687]"]
    print_blocks([Table(["Method", *["Share of top few"] * len(numbers)], [["kitchen_15", *numbers]])])
    lines = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out).splitlines()
    assert max(map(len, lines)) <= width
    for number in numbers:
        assert [line.split()[0] for line in lines if number in line] == ["kitchen_15"]
