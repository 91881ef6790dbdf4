"""The audits that read an agent's runs day by day: tool health, rules and silence.

Only the days whose runs have changed are tallied again, and the looks are redone from the first of
them. So late runs give what timely ones would have.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from itertools import groupby

from msgspec.structs import replace

from monitor.config.schedule import Window, day_of
from monitor.config.settings import Config
from monitor.detectors import rules, silence
from monitor.detectors.audits.entries import stream_of
from monitor.detectors.audits.tool_changes import changed_tools
from monitor.detectors.tool_health import describing, episodes
from monitor.detectors.tool_health.rises import PAST
from monitor.detectors.tool_health.tallies import tally_day
from monitor.detectors.tool_names import unprefixed
from monitor.model.days import Day, Episode, Standing
from monitor.model.findings import TOOL_KINDS, Coverage, Finding, Seen, Sighting, finding_id
from monitor.model.records import Experiment
from monitor.store import Store, Transaction
from monitor.store.audits import daily, events, findings, sightings
from monitor.store.canary import baselines
from monitor.store.retention import horizon
from monitor.store.runs import recounts, runs
from monitor.text.hashing import digest_of
from monitor.text.times import EPOCH, TICK
from monitor.text.wording import quoted

_RULE_CHECKS = stream_of("rule checks")
_LAG_FADES, _LAG_MARGIN = 0.98, 1.25  # with each day; and what it may grow to unnoticed
_LONGEST_LAG = timedelta(weeks=1)
_FRESH = timedelta(days=2)  # logs that were older at the first audit may just be an old export


def audit_days(
    store: Store,
    config: Config,
    agent: str,
    as_of: datetime,
    now: datetime | None = None,
    *,
    is_rehearsal: bool = False,
) -> Seen:
    """Bring an agent's tallies, tool findings and rule sightings up to `as_of`; count new calls.

    It does not go back behind an earlier audit, unless that was a rehearsal or as of a time after
    `now`.
    """
    with store.write() as tx:
        turn = daily.begin(tx, agent)
    if as_of < turn.standing.as_of <= (now or as_of) and not turn.standing.is_rehearsal:
        as_of, is_rehearsal = turn.standing.as_of, False
    with store.read() as tx:
        audit = _Audit(tx, config, agent, turn, as_of)
        standing, breaches = audit.standing(), list(audit.breaches())
        described, seen = list(audit.findings(standing.episodes)), audit.new_calls()
    if is_rehearsal:  # no one was watching at its time
        standing = replace(standing, is_rehearsal=True, watched_from=turn.standing.watched_from)
    with store.write() as tx:
        done = turn._replace(tallied_until=audit.today, standing=standing)
        if not daily.finish(tx, done, audit.tally_from, audit.tallied):
            return Seen()
        sightings.forget(tx, agent, [_RULE_CHECKS], audit.check_from)
        sightings.add(tx, agent, [(_RULE_CHECKS, each) for each in breaches])
        _save_findings(tx, agent, described, standing.episodes)
        findings.add_coverage(tx, as_of, Coverage(tools=seen))
    return seen


def describe(
    tx: Transaction, config: Config, agent: str, episode: Episode, days: Sequence[Day]
) -> Finding | None:
    """Make an episode's finding, if any of the days shows it."""
    if not (telling := describing.telling_days(episode, days)):
        return None
    read = (run for day in telling for run in daily.runs_in(tx, agent, Window(day.start, day.end)))
    finding = describing.finding_of(agent, episode, days, read, config.zone)
    around = Window(describing.last_good_day(episode, days), day_of(episode.began, config.zone).end)
    changes = changed_tools(events.listings(tx, agent, around), events.toolsets_in(tx))
    tool = episode.symptom.tool
    if change := changes.get(tool) or changes.get(unprefixed(tool)):
        text = f"{quoted(tool)} {change[0]} on {describing.day_name(change[1], config.zone)}"
        return replace(finding, coincided=(*finding.coincided, text))
    return finding


class _Audit:
    """One agent's audit, which only reads."""

    def __init__(
        self, tx: Transaction, config: Config, agent: str, turn: daily.Turn, as_of: datetime
    ) -> None:
        self.tx, self.config, self.agent, self.as_of = tx, config, agent, as_of
        self.before, self.rules, zone = turn.standing, config.agent(agent).rules, config.zone
        self.watched_from = min(self.before.watched_from or as_of, as_of)
        self.settings = _settings(tx, config, agent, self.watched_from)
        self.digest = digest_of(self.settings, self.rules, config.timezone)
        self.today = day_of(as_of, zone).start
        is_current = self.digest == self.before.settings and turn.tallied_until > EPOCH
        self.look_from = day_of(min(turn.tallied_until, as_of), zone).start if is_current else EPOCH
        pruned = horizon.get(tx)  # the tally of a day that has lost runs stands
        whole_from = day_of(pruned.cut - TICK, zone).end if pruned else EPOCH
        self.tally_from = max(self.look_from, whole_from)
        # Just after the cut, the call that a rule asks for may have gone with an earlier run.
        self.check_from = max(
            self.tally_from, pruned.cut + rules.SESSION_MEMORY if pruned else EPOCH
        )
        self.read_from = max(EPOCH, self.look_from - PAST)
        self.stored = daily.days(tx, agent, Window(self.read_from, as_of))
        self.tallied = list(self._tally())
        self.days = [day for day in self.stored if day.start < self.tally_from] + self.tallied

    def _runs(self, since: datetime, until: datetime) -> Iterator[Experiment]:
        return daily.runs_in(self.tx, self.agent, Window(since, until))

    def _tally(self) -> Iterator[Day]:
        zone, read = self.config.zone, self._runs(self.tally_from, self.as_of)
        for date, own in groupby(read, lambda run: run.started_at.astimezone(zone).date()):
            day = day_of(datetime.combine(date, time(12), zone), zone)
            yield tally_day(own, Window(day.start, min(day.end, self.as_of)), zone)

    def new_calls(self) -> Seen:
        def calls(days: Sequence[Day]) -> int:
            return sum(tool.calls for day in days for tool in day.tools.values())

        return Seen(max(0, calls(self.days) - calls(self.stored)))

    def standing(self) -> Standing:
        found = episodes.follow(
            self.before.episodes, self.days, self.look_from, self.today, self.settings
        )
        seen = runs.activity(self.tx, self.agent, self.as_of)
        last_run_at, lag = max((each.last_run_at for each in seen), default=None), self._lag()
        is_still_silent = self.before.is_silent and self.before.last_run_at == last_run_at
        is_silent = (is_still_silent and self.before.as_of <= self.as_of) or silence.is_unusual(
            [day for day in self.days if day.start >= self.today - PAST],
            self.as_of - _LAG_MARGIN * lag,
            self.config.zone,
        )
        was_running = last_run_at is not None and last_run_at > self.watched_from - _FRESH
        return Standing(
            as_of=self.as_of,
            settings=self.digest,
            episodes=tuple(found),
            watched_from=self.watched_from,
            last_run_at=last_run_at,
            lag_seconds=lag.total_seconds(),
            is_silent=is_silent and was_running,
        )

    def _lag(self) -> timedelta:
        """How late runs come, as shown by those that fill what the last audit saw as a silence."""
        before, days = self.before, max(0, (self.as_of - self.before.as_of) / timedelta(days=1))
        faded = timedelta(seconds=before.lag_seconds * _LAG_FADES**days)
        if before.last_run_at is None or before.as_of > self.as_of:
            return faded
        late = next(self._runs(before.last_run_at + TICK, before.as_of), None)
        return max(faded, min(before.as_of - late.started_at, _LONGEST_LAG)) if late else faded

    def breaches(self) -> Iterator[Sighting]:
        if not self.rules:
            return
        read = self._runs(self.check_from - rules.SESSION_MEMORY, self.as_of)
        for breach in rules.breaches(self.rules, read):
            if breach.run.started_at >= self.check_from:
                yield Sighting(
                    kind="rule-broken",
                    subject=breach.rule.text,
                    at=breach.run.started_at,
                    detail=breach.detail,
                    session_id=breach.run.session_id or "",
                    run_id=breach.run.id,
                )

    def findings(self, found: Sequence[Episode]) -> Iterator[Finding]:
        """Describe the newest episode on each subject, unless it was over before these looks."""
        for episode in {(each.symptom.kind, each.symptom.subject): each for each in found}.values():
            is_old = episode.closed is not None and episode.closed < self.look_from
            if is_old or not describing.telling_days(episode, self.days):
                continue
            older = daily.days(self.tx, self.agent, Window(episode.began - PAST, self.read_from))
            if each := describe(self.tx, self.config, self.agent, episode, older + self.days):
                yield each


def _settings(
    tx: Transaction, config: Config, agent: str, watched_from: datetime
) -> episodes.Settings:
    accepted_at, recounted_at = [], []
    for each in filter(None, (entry.acceptance for entry in baselines.entries(tx, agent))):
        if each.is_recount:
            recounted_at.append(each.since)
        else:  # an episode is dated by its day, and may have begun later on the day of this
            that_day = day_of(each.accepted_at, config.zone).start
            accepted_at += [each.applies_after, max(that_day, each.since + TICK)]
    return episodes.Settings(
        config.canary_for(agent).false_alarm_rate,
        config.audits_for(agent).close_after,
        tuple(accepted_at),
        tuple(recounted_at),
        upgraded_at=min(recounts.last_old_run_at(tx, agent) or EPOCH, watched_from),
    )


def _save_findings(
    tx: Transaction, agent: str, described: Sequence[Finding], found: Sequence[Episode]
) -> None:
    findings.mark_stale(tx, agent, [each.id for each in described])  # which adds the new ones
    for finding in described:
        findings.save(tx, finding)
    lasting = {
        finding_id(agent, each.symptom.kind, each.symptom.subject)
        for each in found
        if not each.closed
    }
    for finding in findings.find(tx, findings.Filter(agent, "open")):
        if finding.kind in TOOL_KINDS and finding.id not in lasting:  # late runs have disproved it
            findings.save(tx, replace(finding, status="closed", closed_because="cause-gone"))
