"""What else changed along with the behaviour: the model, or the tasks."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import sqrt

from monitor.detectors.verdict.behaviour import Run
from monitor.model.evidence import Suspect
from monitor.model.records import MAX_NAME_LENGTH, Experiment
from monitor.text.wording import clip, percent, quoted

_CLEAR = 3.3
_MIN_SHIFT = 0.15
_MIN_NEW_MODEL_SHARE = 0.05

_Labels = tuple[Counter[str], Counter[str]]


def find_suspects(before: list[Run], after: list[Run]) -> tuple[Suspect, ...]:
    sides = [[run.record for run in side] for side in (before, after)]
    # A request that a session logs on every turn was still made only once.
    asked = [list({(r.session_id or id(r), r.task): r for r in side}.values()) for side in sides]
    types, tasks = _count(asked, lambda run: run.task_type), _count(asked, lambda run: run.task)
    mix = _task_mix(types) or _new_tasks(tasks) or _task_mix(tasks)
    return tuple(filter(None, (model_suspect(sides[0], sides[1]), mix)))


def model_suspect(
    before: Sequence[Experiment], after: Sequence[Experiment], reference: str = "baseline"
) -> Suspect | None:
    """Find a model that is new, or that has taken over much of the traffic."""
    old, new = models = _count((before, after), lambda run: run.model)
    for name, count in new.most_common():
        if name not in old and (share := count / new.total()) >= _MIN_NEW_MODEL_SHARE:
            usual = quoted(old.most_common(1)[0][0])
            text = f"new model {quoted(name)} in {percent(share)} of runs ({reference} {usual})"
            return _suspect("model", name, text)
    if grown := _most_grown(models, reference):
        return _suspect("model", grown[0], f"model {quoted(grown[0])} in {grown[1]}")
    return None


def _count(
    sides: Sequence[Sequence[Experiment]], label: Callable[[Experiment], str | None]
) -> _Labels:
    old, new = (Counter(name for run in side if (name := label(run))) for side in sides)
    # What only one side logs cannot be said to have changed.
    return (old, new) if old and new else (Counter(), Counter())


def _task_mix(labels: _Labels) -> Suspect | None:
    if grown := _most_grown(labels):
        text = f"a changed task mix, with {quoted(grown[0])} in {grown[1]}"
        return _suspect("task-mix", grown[0], text)
    return None


def _new_tasks(tasks: _Labels) -> Suspect | None:
    """The baseline's one-off tasks say how many unseen ones to expect: free text is all unseen."""
    old, new = tasks
    usual = sum(count == 1 for count in old.values())
    unseen = sum(count for task, count in new.items() if task not in old)
    if not old or not _has_grown(usual, old.total(), unseen, new.total()):
        return None
    text = f"a changed task mix, with {percent(unseen / new.total())} of runs on new tasks"
    return _suspect("task-mix", "new tasks", text)


def _most_grown(labels: _Labels, reference: str = "baseline") -> tuple[str, str] | None:
    """The label whose share clearly rose most, and both shares in words."""
    old, new = labels
    sizes = old.total(), new.total()
    name = max(new, key=lambda name: new[name] / sizes[1] - old[name] / sizes[0], default=None)
    if name is None or not _has_grown(old[name], sizes[0], new[name], sizes[1]):
        return None
    before, after = percent(old[name] / sizes[0]), percent(new[name] / sizes[1])
    return name, f"{after} of runs ({reference} {before})"


def _has_grown(before: int, of_before: int, after: int, of_after: int) -> bool:
    share = (before + after) / (of_before + of_after)
    error = sqrt(share * (1 - share) * (1 / of_before + 1 / of_after))
    return after / of_after - before / of_before >= max(_MIN_SHIFT, _CLEAR * error)


def _suspect(kind: str, subject: str, text: str) -> Suspect:
    return Suspect(kind, clip(subject, MAX_NAME_LENGTH), text)
