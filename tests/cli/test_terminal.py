from splatscore.cli.terminal import print_blocks
from splatscore.reporting.blocks import Table


def test_a_title_is_not_wrapped_to_a_narrow_table(capsys):
    title = "A title that is far wider than its table"
    print_blocks([Table(["a"], [["1"]], title)])
    assert capsys.readouterr().out.splitlines()[0] == title
