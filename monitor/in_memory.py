"""`monitor.compare`: the gate on runs that are handed in, with no store."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from monitor.detectors.gate import Gate, gate
from monitor.detectors.verdict import judge
from monitor.detectors.verdict.evidence import explain
from monitor.errors import InputError
from monitor.model.evidence import Evidence
from monitor.model.records import Experiment
from monitor.model.rules import Rule
from monitor.model.summarise import summarised
from monitor.privacy.redact import PrivacyConfig, kept_run
from monitor.readers.native import nested
from monitor.readers.parsing import fold, parse_experiment
from monitor.readers.tables import frame_rows
from monitor.reports.gate_text import gate_lines, gate_markdown
from monitor.reports.text import evidence_lines
from monitor.text.wording import plural

_NO_TIME = datetime(2020, 1, 1, tzinfo=UTC)
_LEAST_RUNS = {"before": 1, "after": 3}


class Compared(Gate, frozen=True):
    """True if it passed. It prints as the command's text, and shows as Markdown in a notebook."""

    evidence: Evidence

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join([f"{self._title()}: {'passed' if self else 'failed'}", *gate_lines(self)])

    def _repr_markdown_(self) -> str:
        return gate_markdown(self._title(), self, evidence_lines(self.evidence, UTC))

    def _title(self) -> str:
        return (
            f"{plural(self.evidence.candidate_runs, 'run')} against {self.evidence.baseline_runs:,}"
        )


def compare(
    before: Any, after: Any, rules: Iterable[Mapping[str, Any]], false_alarm_rate: float
) -> Compared:
    try:
        checked = msgspec.convert(list(rules), list[Rule])
    except msgspec.ValidationError as error:
        raise InputError(f"rules: {error}") from None
    every = _runs(before, "before"), _runs(after, "after")
    old, new = ([run for run in side if run.trace] for side in every)
    evidence = explain(old, new, judge(old, new, false_alarm_rate=false_alarm_rate))
    timed = tuple(each for each in evidence.examples if each.started_at != _NO_TIME)
    evidence = replace(evidence, onset=None, examples=timed)
    return Compared(
        **asdict(gate((old, new), every, evidence, checked, false_alarm_rate)), evidence=evidence
    )


def _runs(given: Any, side: str) -> list[Experiment]:
    """Read and mask one side, as ingest would. A run needs no id, agent or time here."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InputError(f"{side} must be a list of runs or a DataFrame")
    runs = []
    for number, row in enumerate(frame_rows(given) if hasattr(given, "columns") else given):
        place = f"{side}[{number}]"
        try:
            run = _parsed(row, place)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        runs.append(kept_run(summarised(run), PrivacyConfig()))
    if (traced := sum(run.trace is not None for run in runs)) < _LEAST_RUNS[side]:
        raise InputError(
            f"{side} has {plural(traced, 'run')} with `toolCalls` or a `trajectory`, "
            f"and comparing takes {_LEAST_RUNS[side]}"
        )
    return runs


def _parsed(row: Any, place: str) -> Experiment:
    if isinstance(row, Experiment):
        return replace(row, id=row.id or place)
    if not isinstance(row, Mapping):
        raise InputError(f"expected a run or a dict, got {type(row).__name__}")
    given = {fold(str(key)) for key, value in row.items() if value is not None}
    defaults = {"id": place, "agentName": "agent", "startedAt": _NO_TIME}
    missing = {key: value for key, value in defaults.items() if fold(key) not in given}
    return parse_experiment(nested(dict(row)) | missing)
