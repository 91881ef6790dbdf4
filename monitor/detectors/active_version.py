"""Which prompt version an agent is on."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from monitor.model.versions import Activation, Activity
from monitor.text.times import TICK

DAY = timedelta(days=1)

# The versions that ran from one time up to another, first seen first.
ActivityIn = Callable[[datetime, datetime], Sequence[Activity]]


def in_use(seen: Sequence[Activity]) -> list[str]:
    """The versions with a run in the agent's last 24 hours of activity, first seen first."""
    newest = max((each.last_run_at for each in seen), default=None)
    return [each.version for each in seen if newest and newest - each.last_run_at < DAY]


def active_version(
    seen: Sequence[Activity],
    activations: Sequence[Activation],
    as_of: datetime,
    activity_in: ActivityIn,
) -> str | None:
    """The newest activation while it holds; else, of the versions in use, the one first seen last.

    So an A/B test does not flap, and a roll-back is followed.
    """
    observed = next(reversed(in_use(seen)), None)
    activation = next((each for each in reversed(activations) if each.at <= as_of), None)
    if activation is None or activation.version == observed:
        return observed
    return observed if _lapsed(activation, as_of, activity_in) else activation.version


def _lapsed(activation: Activation, as_of: datetime, activity_in: ActivityIn) -> bool:
    """Whether another version ever ran when the activated one had had no run for a day."""
    alive_at = activation.at
    while True:
        later = activity_in(alive_at + DAY, as_of)
        rival = next((each for each in later if each.version != activation.version), None)
        if rival is None:
            return False
        day_before = activity_in(rival.first_run_at - DAY + TICK, rival.first_run_at + TICK)
        own = next((each for each in day_before if each.version == activation.version), None)
        if own is None:
            return True
        alive_at = own.last_run_at
