"""What alerts, resolutions and digests say."""

import json
import re
import subprocess
import sys
from email.message import EmailMessage
from email.policy import SMTP
from html import unescape

import pytest
from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.model.evidence import Change, Notice
from monitor.model.incidents import Note
from monitor.model.results import Failure
from monitor.reports import mail
from monitor.reports.digest import render_html, render_text
from monitor.reports.mail import Case
from monitor.reports.slugs import slug
from tests.builders import day
from tests.reports.mail_samples import drift, finding, incident
from tests.reports.samples import digest, evidence, report

CONFIG = Config()
QUIET = report("github", "insufficient-data", reason="quiet")
UNTRACED = report("legacy", "no-trajectory")
JOB = incident(None, "job-failed", id="inc-job", subject="weekly", message="The store is locked.")
FOUND = Case(incident(kind="finding", subject="f-1", title="web is stuck"), finding=finding())


def words(html):
    return " ".join(unescape(re.sub("<[^>]*>", "", html.partition("<h1")[2])).split())


def bodies(content):
    return words(content.html), content.text.replace("`", "")


def unsuspected(agent, tool):
    return drift(agent, tool, shown=replace(evidence(tool), suspects=()))


@pytest.mark.parametrize(
    ("cases", "subject"),
    [
        ([drift()], "Drift in bot: search is failing"),
        ([drift("a"), drift("b"), drift("c")], "Drift in 3 agents: search is failing"),
        ([drift("a", "x"), drift("b", "y")], "Drift in 2 agents: model small is a suspect in both"),
        (
            [unsuspected("a", "x"), unsuspected("b", "x"), unsuspected("c", "y")],
            "Drift in 3 agents: x changed in 2 of them",
        ),
        ([unsuspected("a", "x"), unsuspected("b", "y")], "Drift in 2 agents: a and b"),
        ([Case(incident(name)) for name in "ab"], "Drift in 2 agents: a and b"),
        ([Case(incident())], "Drift in bot: search is failing"),
        ([Case(incident("github", "quiet"), QUIET)], "github went quiet"),
        ([Case(incident(name, "quiet")) for name in "ab"], "2 agents went quiet"),
        ([Case(incident(kind="traces-stopped"))], "bot stopped logging traces"),
        ([Case(incident("legacy", "no-verdict"), UNTRACED)], "legacy cannot be judged: no traces"),
        ([Case(incident("legacy", "no-verdict"))], "legacy cannot be judged"),
        ([FOUND], "New finding in bot: web is stuck"),
        ([FOUND, FOUND], "2 new findings in bot"),
        ([Case(JOB)], "The weekly job failed"),
    ],
)
def test_the_subject_tells_the_story(cases, subject):
    assert mail.alert(cases, CONFIG).subject == subject


def test_an_alert_goes_from_the_change_to_the_evidence_to_what_to_do():
    content = mail.alert([drift()], Config(base_url="https://drift.example/"))
    for body in bodies(content):
        places = [
            body.index(phrase)
            for phrase in (
                "search fails in 62% (baseline 3%), since Wed 25 Mar 2026.",
                "New model small in 70% of runs",
                "search: timed out",
                "driftline baseline accept bot",
                "driftline incidents ack inc-1",
                "driftline incidents silence inc-1 --for 7d",
            )
        ]
        assert places == sorted(places)
    assert "✓ ✓ ✓ ▲" in content.text
    assert content.items[0].link == "https://drift.example/incidents/inc-1"
    run = f"reports/bot@84/runs/{slug('r-7')}?run=r-7"
    for path in ("incidents/inc-1", "reports/bot@84", run):
        assert f'href="https://drift.example/{path}"' in content.html
        assert f"https://drift.example/{path}\n" in content.text


@pytest.mark.parametrize(
    ("change", "bars"),
    [
        (Change("tool-use", "a", 0.9, 0.3, "", "in 30% (baseline 90%)"), ["90", "30"]),
        (Change("precedence", "a", 0.8, 0.2, "", "in 2 of 10 (baseline 8 of 10)"), ["80", "20"]),
        (Change("turns", None, 4, 8, "", "turns: 8 (baseline 4)"), ["50", "100"]),
        (Change("run-errors", None, 0, 0.5, "", "errors a run: 0.5 (baseline 0)"), ["100"]),
    ],
)
def test_bars_are_to_scale(change, bars):
    html = mail.alert([drift(shown=replace(evidence(), changes=(change,)))], CONFIG).html
    assert re.findall(r'width="(\d+)%" height="12"', html) == bars


def test_drift_on_an_older_version_is_told_from_that_version():
    older = report(status="drift", prompt_version="v0", has_traffic=True, evidence=evidence())
    case = Case(incident(subject="v0"), report(other_versions=(older,)))
    for body in bodies(mail.alert([case], CONFIG)):
        assert "search fails in 62%" in body
        assert "baseline accept --prompt-version v0 bot" in body


def test_a_fall_is_told_with_its_version_and_the_way_to_accept_it():
    fell = Notice("success", "the success rate fell", alerts=True)
    older = report(prompt_version="v0", has_traffic=True, notices=(fell,))
    case = Case(incident(kind="fall", subject="v0"), report(other_versions=(older,)))
    text = mail.alert([case], CONFIG).text
    assert "bot (v0): Fall" in text and "baseline accept --prompt-version v0 bot" in text


@pytest.mark.parametrize("kind", ["drift", "finding", "quiet", "traces-stopped", "no-verdict"])
@pytest.mark.parametrize("newest", [None, report()])
def test_an_incident_speaks_for_itself_when_nothing_else_shows_it(kind, newest):
    for body in bodies(mail.alert([Case(incident(kind=kind), newest)], CONFIG)):
        assert "As the incident has it." in body


@pytest.mark.parametrize(
    ("ending", "phrase"),
    [
        ("recovered", "recovered"),
        ("superseded", "new prompt version"),
        ("accepted", "accepted as the new baseline"),
        ("expired", "has not recurred"),
        ("retired", "no longer watched"),
    ],
)
def test_only_a_recovery_is_called_one(ending, phrase):
    content = mail.resolution([drift(ending=ending, closed_at=day(84))], CONFIG)
    assert content.subject.startswith("Resolved: ")
    for text in (content.subject, *bodies(content), content.items[0].text):
        assert phrase in text
        assert ("recover" in text.lower()) == (ending == "recovered")


def test_endings_that_come_together_are_counted_apart():
    cases = [drift("a", ending="recovered"), drift("b", ending="accepted")]
    assert mail.resolution(cases, CONFIG).subject == (
        "Resolved: 2 incidents (1 recovered, 1 accepted)"
    )


def test_every_form_of_the_digest_reminds_without_repeating():
    answered = incident("github", "quiet", id="inc-2", notes=(Note(day(80), "acknowledged"),))
    week = replace(digest(drift().report, QUIET), incidents=(incident(), answered, JOB))
    for body in (*bodies(mail.digest(week)), words(render_html(week)), render_text(week)):
        assert body.count("open since 23 Mar, not acknowledged") == 2
        assert body.count("open since 23 Mar, acknowledged") == 1
        assert body.count("The store is locked.") == 1
        assert "As the incident has it." not in body
    assert mail.digest(week).subject == "Weekly digest: 1 of 2 agents drifted, 3 open incidents"


def test_a_finding_far_down_the_list_carries_its_own_reminder():
    found = tuple(finding(id=f"f-{n:02}") for n in range(22))
    week = replace(
        digest(report()), findings=found, incidents=(incident(kind="finding", subject="f-21"),)
    )
    for body in bodies(mail.digest(week)):
        assert body.count("open since") == 1
        assert "As the incident has it." not in body


def test_a_digest_without_agents_still_reminds():
    week = replace(digest(), incidents=(JOB,))
    for body in (*bodies(mail.digest(week)), render_html(week), render_text(week)):
        assert "The store is locked." in body


@pytest.mark.parametrize("simulated", [True, False])
def test_simulated_data_is_labelled(simulated):
    config = Config(simulated=simulated)
    for content in (
        mail.alert([drift(title="long " * 99)], config),
        mail.resolution([drift(ending="recovered")], config),
        mail.digest(digest(report(), simulated=simulated)),
    ):
        for text in (content.subject, *bodies(content)):
            assert ("simulated" in text.lower()) == simulated
        assert content.data["simulated"] == simulated


def test_data_is_plain_json_with_brief_reports():
    data = mail.alert([drift()], CONFIG).data
    assert json.loads(json.dumps(data)) == data
    assert set(data) == {"incidents", "reports", "findings", "simulated"}
    assert data["incidents"][0]["agentName"] == "bot"
    assert data["reports"][0]["evidence"] is None


def test_a_name_cannot_add_a_line():
    name = "x\r\nBcc: y@example.com\u2028" * 50
    content = mail.alert([drift(name, name)], CONFIG)
    assert content.subject.isprintable()
    assert len(content.subject) <= 150
    assert not re.search(r"^\s*Bcc", content.text, re.MULTILINE)


def encoded_size(content, encoding):
    message = EmailMessage(SMTP)
    message["Subject"] = content.subject
    message.set_content(content.text, cte=encoding)
    message.add_alternative(content.html, subtype="html", cte=encoding)
    return len(message.as_bytes())


@pytest.mark.parametrize("name", ["agent-", "旅行🧳" * 65], ids=["short", "long"])
def test_500_agents_fit_in_a_mail_and_the_rest_are_counted(name):
    cases = [drift(f"{name}{n}", name, weeks=11, ending="recovered") for n in range(500)]
    history = [each for case in cases for each in case.history]
    drifting = digest(*(case.report for case in cases), history=history)
    troubled = replace(
        drifting,
        base_url="https://drift.example",
        failures=tuple(Failure(f"{name}f{n}", name * 20) for n in range(50)),
        findings=tuple(finding(name, name, str(n)) for n in range(50)),
        incidents=(JOB, *(case.incident for case in cases)),
    )
    steady = digest(*(report(f"{name}{n}") for n in range(500)), history=history)
    for content, entry in (
        (mail.alert(cases, CONFIG), "(v1): Drift"),
        (mail.resolution(cases, CONFIG), "(v1): Recovered"),
        (mail.digest(steady), "(v1): Steady"),
        (mail.digest(troubled), "since Wed 25 Mar"),
    ):
        assert max(encoded_size(content, each) for each in ("quoted-printable", "base64")) < 95_000
        shown = content.text.count(entry)
        assert shown > 0
        assert all(f"{500 - shown} more:" in body for body in bodies(content))
        assert 0 < len(content.items) <= 15


def test_an_alert_without_history_does_not_load_pandas(pytestconfig):
    script = (
        "import sys; from monitor.config.settings import Config;"
        "from monitor.reports.mail import alert;"
        "from tests.reports.mail_samples import drift;"
        "alert([drift(weeks=0)], Config()); sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=pytestconfig.rootpath)
