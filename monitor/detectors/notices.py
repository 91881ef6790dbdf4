"""What people must hear of even without drift: a new model, or a move in success or quality."""

from collections.abc import Callable, Sequence
from statistics import fmean, pstdev
from typing import Literal, NamedTuple

from monitor.detectors.verdict.evidence.suspects import model_suspect
from monitor.detectors.verdict.shift import shift
from monitor.model.evidence import Notice
from monitor.model.records import Experiment
from monitor.text.wording import number, percent

# As shares of the earlier mean, since scores come on any scale.
_LEAST_MOVE, _LARGE_FALL = 0.05, 0.2
_LARGE_IN_DEVIATIONS = 0.4  # or 10% falling to 8% would be large
_RATE = 0.005
_ALERT_SHARE = 0.2  # of the false-alarm rate

_Measure = Callable[[Experiment], float | None]
_Kind = Literal["success", "score"]
_OUTCOMES: dict[_Kind, tuple[str, _Measure, Callable[[float], str]]] = {
    "success": ("the success rate", lambda run: run.success, percent),
    "score": ("the quality score", lambda run: run.metric("qualityScore"), number),
}


class Move(NamedTuple):
    kind: _Kind
    is_fall: bool
    is_large: bool
    text: str

    @property
    def is_large_fall(self) -> bool:
        return self.is_fall and self.is_large


def notices(
    before: Sequence[Experiment],
    after: Sequence[Experiment],
    *,
    reference: str = "baseline",
    false_alarm_rate: float = 0,
) -> list[Notice]:
    """List the notices, gravest first. Only with a `false_alarm_rate` can a fall alert."""
    clear = moves(before, after, _RATE, reference=reference)
    sure = []
    if false_alarm_rate and any(move.is_large_fall for move in clear):
        sure = moves(before, after, false_alarm_rate * _ALERT_SHARE)
    alerting = {move.kind for move in sure if move.is_large_fall}
    found = [Notice(move.kind, move.text, move.kind in alerting) for move in clear]
    if model := model_suspect(before, after, reference):
        found.insert(0, Notice("model", model.text))
    return sorted(found, key=lambda notice: not notice.alerts)


def moves(
    before: Sequence[Experiment],
    after: Sequence[Experiment],
    rate: float,
    *,
    reference: str = "baseline",
) -> list[Move]:
    """Find the clear moves in success and quality, on like requests, at a one-sided `rate`."""
    found = []
    for kind, (name, measure, show) in _OUTCOMES.items():
        old, new = (
            [v for run in side if (v := measure(run)) is not None] for side in (before, after)
        )
        if not old or not new:
            continue
        was, now = fmean(old), fmean(new)
        has_moved = abs(now - was) > _LEAST_MOVE * abs(was)
        if not (has_moved and (like := shift(before, after, measure, rate))):
            continue
        # A new mix of work moves the plain mean too, so only what like requests show counts.
        size = min(abs(now - was), like.difference if now > was else -like.difference)
        p_value = like.p_rise if now > was else like.p_fall
        if p_value <= rate and size > _LEAST_MOVE * abs(was):
            large = max(_LARGE_FALL * abs(was), _LARGE_IN_DEVIATIONS * pstdev(old + new))
            verb = "rose" if now > was else "fell"
            text = f"{name} {verb} to {show(now)} ({reference} {show(was)})"
            found.append(Move(kind, now < was, size >= large, text))
    return found
