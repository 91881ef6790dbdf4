import re
import sys

import pytest

from monitor.jobs.cli.tables import print_table

ID, MESSAGE = "0123456789abcdef" * 2, "search_flights fails in most of its calls " * 3


@pytest.fixture
def shown(capsys, monkeypatch):
    def on(columns):
        monkeypatch.setenv("COLUMNS", str(columns))
        monkeypatch.setattr(sys.stdout, "isatty", lambda: columns is not None)
        print_table(("id", "agent", "what happened"), [(ID, "予約", MESSAGE), (ID, None, "")])
        return re.sub(r"\x1b\[\d+m", "", capsys.readouterr().out).splitlines()

    return on


@pytest.mark.parametrize("columns", [50, 80, 120])
def test_a_terminal_gets_whole_ids_and_whole_words_within_its_width(shown, columns):
    lines = shown(columns)
    assert max(map(len, lines)) <= columns
    assert " ".join(lines).split()[4:] == [ID, "予約", *MESSAGE.split(), ID, "-"]


def test_a_pipe_gets_a_line_for_each_row(shown):
    assert shown(None)[1:] == [f"{ID}  予約   {MESSAGE.strip()}", f"{ID}  -"]
