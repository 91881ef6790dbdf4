"""What the digest says, in each of its forms."""

import re
from html import unescape

import pytest
from msgspec.structs import replace

from monitor.model.evidence import JudgedSpan, Notice, Sensitivity
from monitor.model.results import Failure, VersionChange
from monitor.reports import mail
from monitor.reports.digest import render_html, render_text
from monitor.reports.slugs import slug
from tests.builders import day
from tests.reports.mail_samples import finding, incident
from tests.reports.samples import baseline, digest, evidence, report

QUIET = report("idle", "insufficient-data", reason="quiet", runs=0, profile=None)
in_files = pytest.mark.parametrize("read", ["html", "text"], indirect=True)


@pytest.fixture(params=["html", "text", "mail"])
def read(request):
    """The words of a digest, without markup."""

    def words(*reports, **fields):
        content = replace(digest(*reports), **fields)
        if request.param == "text":
            return render_text(content).replace("`", "")
        html = render_html(content) if request.param == "html" else mail.digest(content).html
        body = re.sub('<div class="preheader.*?</div>', "", html[html.index("<body") :])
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


@in_files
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


@in_files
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


def test_every_form_has_the_same_sections_in_the_same_order(read):
    words = read(
        report("a", "drift"),
        report("b", evolved_from="v0", notices=(Notice("model", "new model `small`"),)),
        QUIET,
        failures=(Failure("c", "no"),),
        findings=(finding("b"),),
        incidents=(incident(None, "job-failed"),),
    ).lower()
    titles = ("judging failed", "no verdict", "findings", "notices", "still open", "new baselines")
    places = [words.rindex(title, 0, words.rindex("week by week")) for title in titles]
    assert places == sorted(places)


@pytest.mark.parametrize("about", [{}, {"kind": "finding", "subject": "f", "report_id": "bot@84"}])
def test_a_silenced_drift_is_marked_and_leads_nothing(read, about):
    silenced = (incident(silenced_until=day(91), **about),)
    reports = (report(status="drift", evidence=evidence()), report("calm"))
    words = read(*reports, silenced=silenced)
    for part in ("Nothing new, 1 agent silenced", "silenced until 6 Apr", "Drift, silenced"):
        assert part in words
    assert "drifted" not in words
    assert "fails in 62%" not in words
    subject = mail.digest(replace(digest(*reports), silenced=silenced)).subject
    assert subject == "Weekly digest: Nothing new, 1 agent silenced"


@pytest.mark.parametrize(
    ("fields", "headline"),
    [
        ({"findings": (finding(),)}, "Your agent needs attention"),
        ({"findings": (replace(finding(), alerts=False),)}, "Your agent is steady"),
        ({"findings": (finding("new"),)}, "1 of 2 agents needs attention"),
        ({"incidents": (incident(kind="fall"),)}, "Your agent needs attention"),
        ({"incidents": (incident(kind="quiet"),)}, "Your agent needs attention"),
        (
            {
                "findings": (finding(),),
                "silenced": (incident(kind="finding", subject="f-1", silenced_until=day(91)),),
            },
            "Nothing new, 1 agent silenced",
        ),
    ],
)
def test_an_agent_with_something_open_against_it_is_not_called_steady(read, fields, headline):
    words = read(report(), **fields)
    assert headline in words
    assert ("1 needs attention" in words or "Needs attention" in words) == ("attention" in headline)


def test_steady_hides_no_notice_and_no_missing_baseline(read):
    words = read(report(notices=(Notice("model", "new model `small`"),), left_out={"staging": 4}))
    for part in ("the model changed in 1 agent", "New model small.", "Left out: 4 runs in staging"):
        assert part in words
    words = read(report(baseline=baseline("stand-in")))
    assert "Too new to tell" in words
    assert "is steady" not in words


def test_a_drift_leads_with_its_span_and_its_notices(read):
    over = replace(evidence(), span=JudgedSpan(day(63), 3, "the last 3 weeks"))
    words = read(
        report(status="drift", evidence=over, notices=(Notice("success", "success fell"),))
    )
    assert re.search(r"Over the last 3 weeks, search fails in 62%.*2026\.\s*Success fell\.", words)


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
