"""What the digest says, in both of its forms."""

import re
from html import unescape

import pytest
from msgspec.structs import replace

from monitor.model.evidence import Sensitivity
from monitor.model.results import Failure, VersionChange
from monitor.reports.digest import render_html, render_text
from monitor.reports.slugs import slug
from tests.builders import day
from tests.reports.mail_samples import finding
from tests.reports.samples import baseline, digest, evidence, report

QUIET = report("idle", "insufficient-data", reason="quiet", runs=0, profile=None)


@pytest.fixture(params=["html", "text"])
def read(request):
    """The words of a digest, without markup."""

    def words(*reports, **fields):
        content = digest(*reports, **fields)
        if request.param == "text":
            return render_text(content).replace("`", "")
        body = render_html(content).partition("<body>")[2]
        return " ".join(unescape(re.sub("<[^>]*>", "", body)).split())

    return words


@pytest.mark.parametrize(
    ("reports", "headline"),
    [
        ((), "No agents to report on"),
        ((report("a"), report("b")), "All 2 agents are steady"),
        ((report("a"), report("b", "drift")), "1 of 2 agents drifted"),
        ((report("a"), QUIET), "No drift in the 1 agent that could be judged"),
        ((QUIET,), "No agent could be judged"),
    ],
)
def test_the_headline_never_counts_an_unjudged_agent_as_healthy(read, reports, headline):
    assert headline in read(*reports)


def test_an_agent_whose_judging_failed_spoils_the_all_clear(read):
    words = read(report(), failures=[Failure("odd", "ValueError: no")])
    assert "No drift in the 1 agent that could be judged" in words
    assert re.search(r"odd.*\s*ValueError: no", words)


def test_the_worst_agent_comes_first_with_what_to_do(read):
    words = read(report("calm"), QUIET, report("zed bot", "drift"))
    assert words.index("zed bot") < words.index("idle") < words.index("calm")
    assert "driftline reports show 'zed bot'" in words
    assert "driftline baseline accept 'zed bot'" in words


def test_drift_comes_with_all_its_evidence(read):
    words = read(report(status="drift", evidence=evidence()))
    assert "search fails in 62% (baseline 3%), since Wed 25 Mar 2026." in words
    for part in ("Median turns: 9", "New model small", "did not move", "45%", "r-7", "timed out"):
        assert part in words


def test_a_steady_agent_says_what_could_have_shown(read):
    sensitivity = Sensitivity(0.2, None, None, "these runs would show a new tool in 20%")
    calm = replace(evidence(), drifted=False, changes=(), sensitivity=sensitivity)
    assert "These runs would show a new tool in 20%." in read(report(evidence=calm))


@pytest.mark.parametrize("has_traffic", [True, False])
def test_drift_on_another_version_alarms_only_while_it_has_traffic(read, has_traffic):
    old = report(status="drift", prompt_version="v0", has_traffic=has_traffic)
    words = read(report(other_versions=(old,)))
    assert "on v0: drift, 50 runs" in words
    assert ("Your agent drifted" in words) == has_traffic
    assert ("baseline accept --prompt-version v0 bot" in words) == has_traffic


def test_an_evolution_is_information_and_no_alarm(read):
    change = VersionChange(
        old_version="v1",
        new_version="v2",
        change_reason="Shorter answers",
        differs=True,
        message="",
        evidence=evidence(),
        diff="--- v1\n+++ v2\n@@ -1 +1 @@\n-Be thorough.\n+Be brief.\n",
    )
    words = read(report(prompt_version="v2", evolution=change))
    for part in ("hat v2 changed", "Shorter answers", "+Be brief.", "Your agent is steady"):
        assert part in words
    assert "baseline accept" not in words


@pytest.mark.parametrize(
    ("fields", "runs", "days"),
    [
        ({"evolved_from": "v0", "baseline": None, "candidates_from": day(81.5)}, 2, 2),
        ({"baseline": baseline("accepted", start=79, runs=11, complete=False)}, 13, 5),
    ],
)
def test_a_growing_baseline_shows_its_progress(read, fields, runs, days):
    words = read(report(evaluated=2, **fields))
    assert f"{runs} of 30 runs" in words
    assert f"{days} of 7 days" in words


@pytest.mark.parametrize("flag", [True, False])
def test_simulated_data_and_provisional_verdicts_say_so(read, flag):
    words = read(report(status="drift", provisional=flag), simulated=flag).lower()
    assert ("simulated data" in words) == flag
    assert ("provisional" in words) == flag


def test_no_name_can_forge_a_line_of_the_text():
    def lines(name):
        drifted = report(name, "drift", message=name, prompt_version=name, evidence=evidence(name))
        return render_text(digest(drifted, failures=[Failure(name, name)])).splitlines()

    forged = lines("a\nNO VERDICT\r\x1b[1m\u2028\x85")
    assert len(forged) == len(lines("plain"))
    assert all(line.isprintable() for line in forged)


def test_the_file_links_to_the_pages_only_when_it_knows_where_they_are():
    def links(base_url):
        made = replace(digest(report(status="drift")), base_url=base_url, findings=(finding(),))
        return set(re.findall('<a href="([^#].*?)"', render_html(made)))

    paths = (f"agents/{slug('bot')}", "reports/bot@84", "findings/f-1")
    assert links("https://ops.test/drift/") == {f"https://ops.test/drift/{p}" for p in paths}
    assert links("") == set()
