import subprocess
import sys
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from monitor.reports import commands
from monitor.reports.phrases import diff_lines
from monitor.reports.text import evidence_lines
from tests.reports.samples import evidence, report


def test_evidence_reads_from_the_change_to_the_runs():
    assert evidence_lines(evidence(), ZoneInfo("Asia/Tokyo")) == [
        "What changed",
        "  `search` fails in 62% (baseline 3%)",
        "  Median turns: 9 (baseline 4)",
        "Onset",
        "  Since Wed 25 Mar 2026",
        "Suspects",
        "  New model `small` in 70% of runs",
        "Context (no part of the verdict)",
        "  The quality score did not move",
        "Common paths before",
        "   80%  search > read",
        "Common paths after",
        "   45%  search x3 > 9 more",
        "  0.4%  no tool calls",
        "Runs to open",
        "  r-7, 2026-03-26 09:00, 1 call",
        "    search",
        "    error: timed out",
        "    https://traces.example/r-7",
    ]


def test_text_from_logs_cannot_add_a_line_or_steer_a_terminal():
    lines = evidence_lines(evidence(tool="a\nb", error="\x1b[2J\r\u2028"), UTC)
    assert all(line.isprintable() for line in lines)


def test_the_terminal_does_not_wait_for_pandas():
    code = "import sys, monitor.reports.text; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["a b", "it's $(echo x)", "日本語", "a\n'b\\ 語", "*"])
def test_a_shell_reads_the_name_back_from_a_command(name):
    script = 'driftline() { printf %s "$3"; }; ' + commands.show(report(name))
    assert subprocess.check_output(["bash", "-c", script]).decode() == name


def test_a_name_cannot_pass_for_an_option():
    drifted = report("--help", "drift")
    assert commands.accept(drifted, drifted) == "driftline baseline accept -- --help"


def test_a_long_diff_says_what_it_leaves_out():
    lines = diff_lines("--- v1\n+++ v2\n" + "+more\n" * 45)
    assert lines == ["+more"] * 40 + ["… and 5 more lines"]
