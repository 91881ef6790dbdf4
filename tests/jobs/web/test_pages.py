import re

import pytest
import sqlalchemy as sa
from msgspec.structs import replace

from monitor.config.settings import CanaryConfig, Config
from monitor.jobs.alerts.deliver import deliver
from monitor.jobs.alerts.enqueue import announce_incidents
from monitor.jobs.audits.nightly import nightly
from monitor.jobs.retention.prune import prune
from monitor.jobs.schedule.job_log import journal
from monitor.model.records import PromptVersion, TokenUsage
from monitor.model.results import Failure
from monitor.reports.slugs import slug, spell, unspell
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.canary import baselines, reports
from monitor.store.db.schema import experiments
from tests.builders import day, run, runs, varied
from tests.jobs.web.fleets import (
    ODD_NAMES,
    Visitor,
    drifting,
    first_run,
    judge,
    made_up_reports,
    only_incident,
)
from tests.reports.mail_samples import finding, incident
from tests.reports.samples import evidence, profile, report
from tests.servers import TEAM
from tests.stored import all_incidents

SECTIONS = ("/", "/incidents", "/reports", "/findings", "/digests", "/jobs")
BOT = f"/agents/{slug('bot')}"


def test_slugs_are_permanent_and_safe_as_file_names():
    assert slug("Crème brûlée") == "creme-brulee-13fcf6171e"
    slugs = {slug(name) for name in ODD_NAMES}
    assert len(slugs) == len(ODD_NAMES)
    assert all(re.fullmatch("[a-z0-9][a-z0-9-]{9,50}", each) for each in slugs)
    assert [unspell(spell(name)) for name in ODD_NAMES] == list(ODD_NAMES)


def test_empty_pages_say_what_to_run_and_are_labelled_if_simulated(store):
    visitor = Visitor(store, simulated=True)
    for address in SECTIONS:
        text = visitor.open(address).text
        assert re.search("driftline (ingest|tick|nightly|weekly)", text), address
        assert "Simulated data" in text
    assert "Simulated data" in visitor.open("/nowhere", 404).text


def test_the_fleet_is_worst_first_and_leaves_old_drift_for_last(store):
    visitor = Visitor(store, today=85)
    made = [report("calm"), report("gone", "drift", on=14), report("wild", "drift")]
    with store.write() as tx:
        reports.save(tx, made)
    assert re.search("wild Drift.*calm Steady.*gone Not judged", visitor.open("/").text)
    assert "calm" not in visitor.open("/?status=drift").text
    assert "gone Drift" in visitor.open("/?until=2026-01-19").text


def test_newer_findings_do_not_hide_a_drift_or_a_failed_job_on_the_fleet_page(store, visitor):
    store.add(run())
    with store.write() as tx:
        for n, kind in enumerate(("drift", "job-failed", "quiet", *["finding"] * 5)):
            incidents.add(tx, incident(kind=kind, id=f"i{n}", opened_at=day(n)))
    listed = [link[-2:] for link in visitor.open("/").links if link.startswith("/incidents/")]
    assert listed == ["i1", "i0", "i2", "i7", "i6"]


def test_pages_make_as_many_queries_for_a_large_fleet_as_for_a_small_one(store, visitor):
    addresses = (*SECTIONS, f"/agents/{slug('agent-1')}", "/reports/agent-1-728")
    asked = []
    sa.event.listen(store._engine, "before_cursor_execute", lambda *call: asked.append(call[2]))

    def queries(address):
        asked.clear()
        visitor.open(address)
        return len(asked)

    made_up_reports(store, agents=2, weeks=2)
    few = [queries(address) for address in addresses]
    made_up_reports(store, agents=60, weeks=20)
    assert [queries(address) for address in addresses] == few
    assert min(few) > 0


def test_filters_and_pages_live_in_the_address(store, visitor):
    made_up_reports(store, agents=30, weeks=4)

    def listed(query):
        links = visitor.open(f"/reports?{query}").links
        return [link.rsplit("/")[-1] for link in links if link.startswith("/reports/")]

    assert listed("agent=agent-3&since=2027-12-20&until=2027-12-27") == [
        "agent-3-728",
        "agent-3-721",
        "agent-3-714",
    ]
    assert listed("agent=agent-3&since=2027-12-21&until=2027-12-23") == ["agent-3-721"]
    assert "/reports?page=2&status=ok" in visitor.open("/reports?status=ok").links
    steady = [each for page in (1, 2, 3) for each in listed(f"status=ok&page={page}")]
    assert len(set(steady)) == len(steady) == 108
    (download,) = (
        link for link in visitor.open("/reports?since=2028-01-03").links if ".csv" in link
    )
    assert len(visitor.client.get(download).text.splitlines()) == 1 + 30


def test_bad_addresses_get_a_clear_answer(store, visitor):
    store.add(run())
    bad = ("status=odd", "since=soon", "until=9999-01-01", "page=0", "page=²", "page=" + "9" * 30)
    for address in (*SECTIONS, BOT):
        for query in bad:
            assert f"{query.split('=')[0]}: " in visitor.open(f"{address}?{query}", 400).text
    for address in (
        *(f"{section}/nope" for section in ("/agents", *SECTIONS[1:5], f"{BOT}/versions")),
        *(f"{BOT}/runs/{name}" for name in ("nope", "~A", "~AA", "~_w", "~é")),
        "/digests/00010101T000000Z",
        "/reports?page=2",
    ):
        assert "Error 404" in visitor.open(address, 404).text


@pytest.mark.parametrize("method", ["auto", "rule"])
def test_one_click_leads_from_a_report_to_a_run_that_shows_it(store, visitor, method):
    judged = drifting(store, canary=CanaryConfig(method=method))
    text = visitor.open(first_run(visitor.open(f"/reports/{judged.id}"))).text
    assert re.search(r"(old behaviour|rule compares with): bot/\d+", text)
    assert re.search(r'read Failed Arguments\{"page":\d+\} no answer', text)


@pytest.mark.parametrize(
    ("new", "counts"),
    [
        ("search read browse", "2 alike · 1 added (+) · 0 left out"),
        ("search", "1 alike · 0 added (+) · 1 left out"),
        ("read search", "1 alike · 1 added (+) · 1 left out"),
        ("search read read read read", "2 alike · 3 added (+) · 0 left out"),
    ],
)
def test_an_example_is_not_set_beside_the_rare_baseline_run_like_it(store, visitor, new, counts):
    store.add([*runs(40, -1, 7), run(3, new), *runs(30, 7, 14, new)])
    page = visitor.open(f"/reports/{judge(store, 'bot', 14).id}")
    assert counts in visitor.open(first_run(page)).text


def test_a_change_outside_the_path_does_not_make_a_rare_path_look_new(store, visitor):
    def costing(tokens, made):
        usage = TokenUsage(input_tokens=tokens, output_tokens=tokens)
        return [replace(r, trajectory=replace(r.trace, token_usage=usage)) for r in made]

    store.add(costing(100, [*runs(40, -1, 7), run(3, "browse", id="rare")]))
    store.add(costing(900, runs(30, 7, 14)))
    assert [each.kind for each in judge(store, "bot", 14).evidence.changes] == ["tokens"]
    store.add(costing(900, [run(9, "browse", id="late")]))
    assert "Nearest baseline run: rare" in visitor.open(f"{BOT}/runs/late").text


def test_under_the_rule_a_run_is_set_beside_the_one_that_it_was_compared_with(store, visitor):
    store.add([run(-1, id="first"), *runs(40, 0, 7, "browse"), *runs(30, 7, 14, "browse")])
    judged = judge(store, "bot", 14, canary=CanaryConfig(method="rule"))
    text = visitor.open(first_run(visitor.open(f"/reports/{judged.id}"))).text
    assert "The run that the rule compares with: first," in text


def test_a_report_counts_the_quiet_weeks_that_widened_its_baseline(store, visitor):
    widened = replace(report(evidence=replace(evidence(), baseline_runs=120)), id="widened")
    with store.write() as tx:
        reports.save(tx, [widened])
    assert "120 with those of quiet weeks since" in visitor.open("/reports/widened").text


def test_an_empty_diff_says_how_rare_the_path_was(store, visitor):
    store.add([*runs(40, -1, 6), run(3, "browse"), run(9, "browse", id="late")])
    assert "1 of 41 runs took this path" in visitor.open(f"{BOT}/runs/late").text


def test_pruned_runs_leave_working_pages(store, visitor):
    judged = drifting(store)
    address = first_run(visitor.open(f"/reports/{judged.id}"))
    with store.write() as tx:
        tx.execute(sa.delete(experiments).where(experiments.c.started_at < day(7)))
    assert "with the old behaviour: bot/" in visitor.open(address).text
    with store.write() as tx:
        tx.execute(sa.delete(experiments))
    assert re.search("no longer stored.*read: no answer", visitor.open(address).text)
    assert "No longer stored" in visitor.open(f"/reports/{judged.id}").text


def test_a_huge_run_is_paged_and_leads_to_its_first_error(store, visitor):
    store.add([run(0, "a " * 10_000), run(9, "a " * 9_000 + "a! " + "a " * 999, id="huge")])
    page = visitor.open(f"{BOT}/runs/huge")
    assert len(page.all("tr")) == 201
    assert f"{BOT}/runs/huge?page=46#line-9001" in page.links
    assert "9001 a Failed" in visitor.open(f"{BOT}/runs/huge?page=46").text


def test_notes_stay_in_the_history(store, visitor):
    judged = drifting(store)
    address = f"/incidents/{only_incident(store).id}"
    page = visitor.open(address)
    assert visitor.press(page, "silence", **{"for": "ever"}).status_code == 400
    assert visitor.press(page, "acknowledge", note="x" * 1001).status_code == 400
    visitor.press(page, "acknowledge", note="looking")
    visitor.press(page, "silence", note="vendor knows", **{"for": "1w"})
    assert only_incident(store).silenced_until == day(21.5)
    confirmation = visitor.follow(page, "/accept")
    for _ in range(2):  # a double click
        assert visitor.press(confirmation, "accept", note="<b>fine</b>").status_code == 303
    with store.read() as tx:
        assert sum(bool(entry.acceptance) for entry in baselines.entries(tx, "bot")) == 1
    assert re.search("looking.*vendor knows.*<b>fine</b>.*Closed", visitor.open(address).text)
    for other in (BOT, f"/reports/{judged.id}", f"{BOT}/versions/{slug('v1')}"):
        assert "<b>fine</b>" in visitor.open(other).text
    assert "closed already" in visitor.press(page, "acknowledge").text


def test_an_agent_shows_its_drift_as_accepted_until_it_drifts_anew(store, visitor):
    page = visitor.open(f"/reports/{drifting(store).id}")
    assert "Drift accepted" not in visitor.open(BOT).text
    visitor.accept(page)
    assert "bot Drift accepted" in visitor.open(BOT).text
    with store.write() as tx:
        reports.save(tx, [report(status="drift", on=21)])
    assert "Drift accepted" not in visitor.open(BOT).text


def test_the_fleet_and_the_digest_set_accepted_drift_apart(store, visitor):
    judged = {name: drifting(store, name) for name in ("ann", "bob")}
    first, second = re.findall("(ann|bob) Drift", visitor.open("/").text)[:2]
    visitor.accept(visitor.open(f"/reports/{judged[first].id}"))
    text = visitor.open("/").text
    assert re.search(f"Drifting1 Drift accepted1.*{second} Drift .*{first} Drift accepted", text)
    assert "Drift accepted" not in visitor.open("/?until=2026-01-19T01:00").text
    text = visitor.open("/digests/20260119T000000Z").text
    assert re.findall(r"baseline accept (\w+)", text) == [second]


def test_a_stale_page_cannot_accept_a_drift_that_it_did_not_show(store, visitor):
    page = visitor.follow(visitor.open(f"/reports/{drifting(store).id}"), "/accept")
    store.add(varied(24, 14, 21, broken="write"))
    judge(store, "bot", 21)
    assert visitor.press(page, "accept").status_code == 409
    assert only_incident(store).status == "open"


def test_a_report_opens_on_the_version_that_drifted(store, visitor):
    old = report(status="drift", message="The old one broke.", has_traffic=True)
    with store.write() as tx:
        reports.save(tx, [report(prompt_version="v2", other_versions=(old,))])
    assert "The old one broke." in visitor.open("/reports/bot@84").text
    assert "Verdict: ok." in visitor.open(f"/reports/bot@84/versions/{slug('v2')}").text


def test_each_of_two_drifting_versions_is_accepted_from_its_own_incident(store, visitor):
    for version in ("v1", "v2"):
        store.add(varied(36, -1, version=version))
        store.add(varied(24, 7, 14, broken="read", version=version))
    judged = judge(store, "bot", 14)
    assert len(judged.drifting) == 2
    opened = all_incidents(store)
    assert {each.subject for each in opened} == {"v1", "v2"}
    for each in opened:
        address = f"/reports/{judged.id}/versions/{slug(each.subject)}"
        assert address in visitor.open(f"/incidents/{each.id}").links
        page = visitor.open(address)
        assert f"Accept {each.subject} as new baseline" in page.text
        assert [a for a in page.links if "/incidents/" in a] == [f"/incidents/{each.id}"]
        assert address in visitor.open(first_run(page)).links
        assert visitor.accept(page).location == address
        with store.read() as tx:
            assert incidents.get(tx, each.id).ending == "accepted"


def test_an_agents_charts_have_values_and_mark_what_changed(store, visitor):
    store.add([run(0), run(10, version="v2")])
    weeks = [(7, 4.0, "big"), (14, 7.5, "small"), (35, 7.0, "small")]
    with store.write() as tx:
        made = [report(on=on, profile=replace(profile(n), models={m: 1})) for on, n, m in weeks]
        reports.save(tx, made)
    page = visitor.open(BOT)
    for words in ("19 Jan 2026: 7.5, baseline 4.0", "First run on v2", "Model big → small"):
        assert words in page.text
    lines = [line["class"] for line in page.all("line")]
    assert (lines.count("line"), lines.count("milestone")) == (2, 4)  # in two charts, with a gap


@pytest.mark.parametrize(("calls", "share"), [(0, "0"), (1, "2")])
def test_a_tool_that_falls_out_of_the_busiest_keeps_its_share(store, visitor, calls, share):
    others = "".join(f"a{n} " for n in range(49))  # each comes before `find`
    store.add(runs(36, -1, 7, others + "find " * 49) + runs(24, 7, 14, others + "find " * calls))
    judged = judge(store, "bot", 14)
    assert judged.profile.tools["find"] == calls / 50
    assert len(judged.profile.tools) == 41
    assert re.search(rf"find % of calls {share}(\.0+)? baseline 50", visitor.open(BOT).text)


def test_no_chart_is_headed_by_an_older_figure(store, visitor):
    weeks = {7: {"find": 0.2, "read": 0.5}, 14: {"read": 0.6}}
    made = [report(on=on, profile=replace(profile(), tools=each)) for on, each in weeks.items()]
    with store.write() as tx:
        reports.save(tx, made)
    text = visitor.open(BOT).text
    assert "find % of calls – no figure after 12 Jan" in text
    assert "read % of calls 60" in text


def test_an_agents_figures_are_of_all_its_versions_and_runs(store, visitor):
    first = runs(40, 0, 7, "read")  # half of them stand in for a baseline
    second = runs(20, 7, 9, "read!") + runs(19, 9, 12, "read", version="v2")
    store.add([*first, *second, run(13.9, "read", version="v3")])
    for on in (7, 14, 21):
        judge(store, "bot", on)
    page = visitor.open(BOT)
    labels = {svg.get("aria-label") for svg in page.all("svg")}
    assert "Volume, runs, oldest first: 40.0, 40.0, 0.00" in labels
    assert "Error rate, errors per turn, oldest first: 0.00, 0.25" in labels
    assert "40 2.00.25" in page.text  # its row: runs, turns and errors


def test_a_version_says_why_it_has_no_diff_and_no_runs(store, visitor):
    store.add([*varied(40, -63, -56), *varied(120, -14, 7, version="v2")])
    store.add(PromptVersion(agent_name="bot", created_at=day(7), version="v2", prompt_text="Hi."))
    for on in (-49, 7, 14):  # after which no report needs the first runs
        judge(store, "bot", on)
    nightly(store, Config(), day(14))
    prune(store, Config(), day(-30), day(14))
    assert "the prompt of v1 is not known" in visitor.open(f"{BOT}/versions/{slug('v2')}").text
    assert re.search(
        "Runs0 All have been pruned", visitor.open(f"{BOT}/versions/{slug('v1')}").text
    )


def test_the_fleet_sets_an_agent_with_an_alerting_finding_apart(store, visitor):
    with store.write() as tx:
        reports.save(tx, [report("able", on=14), report(on=14)])
        findings.mark_stale(tx, "bot", ["f-1"])
        findings.save(tx, finding())
    assert re.search("bot Needs attention.*Search collapse.*able Steady", visitor.open("/").text)
    assert "able" not in visitor.open("/?status=attention").text
    assert "bot Needs attention" in visitor.open(BOT).text


def test_a_stuck_message_shows_its_recipient_and_cause(store, mail_server):
    mail_server.replies[TEAM] = "550 No such user"
    visitor = Visitor(store, email=mail_server.settings())
    config = Config(email=mail_server.settings())
    drifting(store)
    announce_incidents(store, config, day(14))
    deliver(store, config, day(14))
    assert re.search(f"Drift in bot.*{TEAM}.*550 No such user", visitor.open("/jobs#stuck").text)


def test_a_version_shows_its_prompt_diff_and_what_it_changed(store, visitor):
    store.add(varied(30) + varied(30, 7, 14, broken="read", version="v2"))
    for version, text in (("v1", "Be slow."), ("v2", "Be quick.")):
        declared = {"version": version, "prompt_text": text}
        store.add(PromptVersion(agent_name="bot", created_at=day(0), **declared))
    text = visitor.open(f"{BOT}/versions/{slug('v2')}").text
    assert re.search(r"What changed from v1 read fails.*-Be slow\.\+Be quick\.", text)


def test_a_digest_is_made_again_with_its_failures(store, visitor):
    end = day(84.000001)
    with store.write() as tx:
        reports.save(tx, [replace(report(status="drift"), window_end=end)])
    with journal(store, "weekly", end, lambda: end) as entry:
        entry.failures.append(Failure("other", "out of memory"))
    assert "/digests/20260330T000000Z" in visitor.open("/digests").links
    text = visitor.open("/digests/20260330T000000Z").text
    assert "1 of 2 agents drifted" in text
    assert "out of memory" in text
    assert "other: out of memory" in visitor.open("/jobs?status=failed").text


def test_a_served_digest_links_to_its_reports_agents_and_incidents(store):
    judged = drifting(store)
    page = Visitor(store, base_url="https://ops.test/drift").open("/digests/20260119T000000Z")
    paths = ("/digests", BOT, f"/reports/{judged.id}", f"/incidents/{only_incident(store).id}")
    examples = {link for link in page.links if "/runs/" in link}
    assert set(page.links) - examples == {f"/drift{path}" for path in paths}
    assert len(examples) == len(judged.evidence.examples) > 0


def test_an_overdue_job_raises_a_banner(store, visitor):
    assert "needs attention" not in visitor.open("/").text
    store.add(run())
    with journal(store, "weekly", day(-30), lambda: day(-30)):
        pass
    assert re.search("needs attention.*weekly", visitor.open("/").text)


def test_a_trailing_slash_leads_to_the_same_page(store, visitor):
    for address in (*SECTIONS[1:], BOT, f"/reports/{drifting(store).id}"):
        assert visitor.open(f"{address}/").text == visitor.open(address).text


def test_the_empty_list_of_incidents_says_why_past_drift_is_not_there(visitor):
    assert "Backfilled and past windows open none" in visitor.open("/incidents").text


def test_a_grid_from_before_the_first_report_has_the_weeks_of_that_time(store, visitor):
    store.add(run())
    assert re.search(r"Status\s*11 Dec\s*1 Jan\s*Newest", visitor.open("/?until=2020-01-01").text)
