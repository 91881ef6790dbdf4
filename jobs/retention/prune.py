"""Drops what is old. The horizon moves first, so every later step can be stopped and done again."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from monitor.config.schedule import latest_slot, window_end, window_ending
from monitor.config.settings import Config
from monitor.detectors.active_version import DAY
from monitor.detectors.audits.entries import LISTING_DELAY
from monitor.errors import InputError
from monitor.model.records import Value
from monitor.store import Store, Transaction
from monitor.store.audits import checkpoints, daily
from monitor.store.retention import horizon, pruning, wrong_clock
from monitor.store.retention.horizon import Horizon
from monitor.store.retention.pruning import Selection
from monitor.store.runs import agents
from monitor.store.schedule import slots
from monitor.text.times import EPOCH
from monitor.text.wording import date, plural

from ..audits.daily import audit_days
from ..audits.replay import save_checkpoints
from .still_needed import Needs, needs_of


class Pruned(Value, frozen=True):
    before: datetime
    dry_run: bool
    runs: int = 0  # with their spans
    events: int = 0
    traces: int = 0  # that made no run
    rejected: int = 0
    messages: int = 0
    job_runs: int = 0
    kept_runs: int = 0  # older, but still needed
    unaudited: tuple[str, ...] = ()  # agents with older events that wait for an audit

    @property
    def summary(self) -> str:
        others = self.traces + self.rejected + self.messages + self.job_runs
        text = (
            f"{'would drop' if self.dry_run else 'dropped'} {plural(self.runs, 'run')}, "
            f"{plural(self.events, 'event')} and {plural(others, 'other record')} "
            f"from before {date(self.before, UTC)} (UTC)"
        )
        if self.kept_runs:
            text += f"; kept {plural(self.kept_runs, 'older run')} for coming verdicts and audits"
        if self.unaudited:
            whose = plural(len(self.unaudited), "agent")
            text += f"; older events of {whose} stay until `driftline nightly` has audited them"
        return text


def check_cut(store: Store, config: Config, cut: datetime, now: datetime) -> None:
    with store.read() as tx:
        end = _newest_window_end(tx, config, now)
    if _midnight(cut) > (latest := _latest_cut(config, end)):
        is_behind = end < _scheduled_window_end(config, now)
        raise InputError(
            f"that is too recent: the window that ends on {date(end, config.zone)} and those after "
            f"it need the runs since {date(latest, UTC)}; give --before {date(latest, UTC)}T00:00Z "
            f"or earlier{', or let `driftline tick` catch up' if is_behind else ''}"
        )


def apply_retention(store: Store, config: Config, retention: timedelta, now: datetime) -> Pruned:
    """Prune what is older than the retention, by the clock and by the stored records alike."""
    with store.read() as tx:
        reached = wrong_clock.time_reached(tx, with_events=True)
    if reached is None:
        return Pruned(EPOCH, dry_run=False)
    return prune(store, config, min(now, reached) - retention, min(now, reached + DAY))


def loss_message(store: Store) -> str | None:
    """Say why fresh runs are being passed over, if they are."""
    with store.read() as tx:
        lost, pruned = wrong_clock.lost_runs(tx), horizon.get(tx)
    if not (lost and pruned):
        return None
    return (
        f"{plural(lost, 'new run')} could not be "
        f"stored, as all time before {date(pruned.cut, UTC)} has been pruned. If this host's clock "
        "is fast, set it right: the next `driftline tick` then reads the sources again."
    )


def prune(
    store: Store, config: Config, cut: datetime, now: datetime, *, dry_run: bool = False
) -> Pruned:
    """Drop what is older than the cut and no coming window needs, and finish any earlier prune."""
    if not dry_run:
        _tally_days(store, config, min(cut + DAY, now), now)
    with store.read() if dry_run else store.write() as tx:
        end, earlier = _newest_window_end(tx, config, now), horizon.get(tx)
        cut = max(min(_midnight(cut), _latest_cut(config, end)), earlier.cut if earlier else EPOCH)
        names = agents.names(tx)
        if not dry_run:
            horizon.advance(tx, Horizon(cut, end))
            pruning.date_rejected_lines(tx, now)
    job = _Prune(store, config, cut, dry_run)
    for agent in names:
        job.prune_agent(agent, end)
    job.prune_the_rest()
    return Pruned(cut, dry_run, **job.counts, unaudited=tuple(job.unaudited))


def _tally_days(store: Store, config: Config, until: datetime, now: datetime) -> None:
    """Tally the days that no night has, as tool health goes on comparing with them."""
    with store.read() as tx:
        behind = [name for name in agents.names(tx) if not daily.is_tallied(tx, name, until)]
    for agent in behind:
        if config.agent(agent).enabled:
            audit_days(store, config, agent, until, now, is_rehearsal=True)


class _Prune:
    def __init__(self, store: Store, config: Config, cut: datetime, dry_run: bool) -> None:
        self.store, self.config, self.cut, self.dry_run = store, config, cut, dry_run
        self.counts: Counter[str] = Counter()
        self.unaudited: list[str] = []

    def prune_agent(self, agent: str, newest_end: datetime) -> None:
        with self.store.read() as tx:
            needs = needs_of(tx, self.config, agent, self.cut, newest_end)
            settled = self._audited_until(tx, agent)
        if not self.dry_run:
            self._preserve(agent, needs, settled)
        for old, unneeded in self._old_runs(agent, needs, settled):
            self.counts["kept_runs"] += self._count(old) - self._drop("runs", unneeded)
        listings_from = min(settled, needs.listings_from)
        self._drop("events", pruning.facts(agent, settled, listings_from, planned=self.dry_run))
        if not (self.dry_run or self.config.agent(agent).enabled):
            with self.store.write() as tx:
                pruning.forget_empty_streams(tx, agent, settled)

    def prune_the_rest(self) -> None:
        self._drop("traces", pruning.stray_traces(self.cut))
        self._drop("rejected", pruning.rejected_lines(self.cut))
        self._drop("job_runs", pruning.job_records(self.cut))
        with self.store.read() as tx:
            sent = pruning.sent_messages(tx, self.cut)
        for some in sent:
            self._drop("messages", some)

    def _audited_until(self, tx: Transaction, agent: str) -> datetime:
        """Return the time up to which the audits are done; a disabled agent waits for none."""
        waiting = checkpoints.first_unaudited(tx, agent)
        if waiting is None or waiting >= self.cut or not self.config.agent(agent).enabled:
            return self.cut
        self.unaudited.append(agent)
        return max(checkpoints.settled(tx, agent), _midnight(waiting - LISTING_DELAY))

    def _preserve(self, agent: str, needs: Needs, settled: datetime) -> None:
        for found in needs.to_freeze:
            with self.store.write() as tx:
                found.freeze(tx)
        with self.store.write() as tx:
            checkpoints.settle(tx, agent, max(settled, checkpoints.settled(tx, agent)))
        save_checkpoints(self.store, agent, self.config.audits_for(agent), settled)

    def _old_runs(
        self, agent: str, needs: Needs, settled: datetime
    ) -> Iterator[tuple[Selection, Selection]]:
        """Select the runs before the cut, and those of them that can go."""
        for version, traces_from in needs.traces_from.items():
            for traced, before in ((True, traces_from), (False, self.cut)):
                yield (
                    pruning.runs(agent, version, traced=traced, before=self.cut),
                    pruning.runs(agent, version, traced=traced, before=before, settled=settled),
                )

    def _drop(self, what: str, chosen: Selection) -> int:
        number = self._count(chosen) if self.dry_run else pruning.drop(self.store, chosen)
        self.counts[what] += number
        return number

    def _count(self, chosen: Selection) -> int:
        with self.store.read() as tx:
            return pruning.count(tx, chosen)


def _newest_window_end(tx: Transaction, config: Config, now: datetime) -> datetime:
    """Return the end of the newest window that is due, or that a lagging schedule has judged."""
    end, done = _scheduled_window_end(config, now), slots.newest(tx, "weekly")
    return min(end, done.as_of) if done else end


def _scheduled_window_end(config: Config, now: datetime) -> datetime:
    return window_end(latest_slot(config.schedule.weekly, config.zone, now), config.zone)


def _latest_cut(config: Config, newest_end: datetime) -> datetime:
    """Spare two windows: the newest may be judged again, and an onset lie in the one before."""
    return _midnight(window_ending(newest_end, 2 * config.longest_window, config.zone).start)


def _midnight(time: datetime) -> datetime:
    """Round down to a day in UTC, which searches are counted by."""
    return window_end(time, UTC)
