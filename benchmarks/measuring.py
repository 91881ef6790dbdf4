"""Times whole processes, and holds each figure against its target."""

import os
import subprocess
import time
from dataclasses import dataclass
from statistics import median

from tests.parts import DRIFTLINE


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str = "×"
    at_most: float | None = None
    at_least: float | None = None
    detail: str = ""

    @property
    def met(self):
        low = self.at_least is None or self.value >= self.at_least
        return low and (self.at_most is None or self.value <= self.at_most)

    def __str__(self):
        bounds = (("≤", self.at_most), ("≥", self.at_least))
        target = "".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        value = f"{self.value:,.2f}" if self.value < 100 else f"{self.value:,.0f}"
        verdict = "" if self.met else "MISSED "
        return f"{self.what:70} {value:>7} {self.unit:3} {target:7} {verdict}{self.detail}"


def ratio(what, ours, theirs, **target):
    return Figure(what, ours / theirs, detail=f"{_short(ours)} against {_short(theirs)}", **target)


def _short(number):
    return f"{number:.3g}" if number < 100 else f"{number:,.0f}"


def cost(*command):
    # A child's peak starts from its parent's size, so inputs are made in streams, never in lists.
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([str(part) for part in command], **quiet) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{command} ended with {process.returncode}: {said}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def driftline(database, *arguments):
    return cost(DRIFTLINE, "--db", database, *arguments)


def costs_in_turns(*measures, rounds=3):
    """Each one's median time and highest peak. Turns even out a machine whose speed drifts."""
    taken = [[measure() for measure in measures] for _ in range(rounds)]
    return [
        Cost(median(each.seconds for each in column), max(each.megabytes for each in column))
        for column in zip(*taken, strict=True)
    ]


def in_turns(*measures, rounds=3):
    return [each.seconds for each in costs_in_turns(*measures, rounds=rounds)]
