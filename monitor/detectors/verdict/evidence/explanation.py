"""Gathers the evidence, and sums it up in one line."""

from collections.abc import Iterable
from datetime import UTC, tzinfo

from msgspec.structs import replace

from monitor.detectors.verdict import Verdict
from monitor.detectors.verdict.behaviour import in_order, observe
from monitor.detectors.verdict.evidence.changes import find_changes
from monitor.detectors.verdict.evidence.confinement import find_confinement
from monitor.detectors.verdict.evidence.context import find_context
from monitor.detectors.verdict.evidence.examples import changed_examples, unusual_examples
from monitor.detectors.verdict.evidence.onset import continued_onset, degrees_of_change, find_onset
from monitor.detectors.verdict.evidence.runs import common_paths, most_unusual, surprises
from monitor.detectors.verdict.evidence.sensitivity import find_sensitivity
from monitor.detectors.verdict.evidence.suspects import find_suspects
from monitor.detectors.verdict.sides import Sides
from monitor.model.evidence import Evidence
from monitor.model.records import Experiment
from monitor.text.wording import plural


def explain(
    baseline: Iterable[Experiment],
    candidates: Iterable[Experiment],
    verdict: Verdict,
    *,
    zone: tzinfo = UTC,
    earlier: Iterable[Experiment] = (),
    previous: Evidence | None = None,
) -> Evidence:
    """The evidence for `verdict`, which `judge` gave on the same runs.

    `earlier` are runs between the baseline and the candidates. They are read only on drift, and
    only to date a change that began before the first candidate. `previous` is the last window's
    evidence, whose onset a lasting change keeps. `zone` is for the onset's text.
    """
    before, after = observe(baseline, candidates)
    sides = Sides(before, after)
    scores = surprises(sides, after)
    paths_before, paths_after = common_paths(before, after)
    evidence = Evidence(
        drifted=verdict.drifted,
        baseline_runs=len(before),
        candidate_runs=len(after),
        p_value=verdict.p_value,
        effect=round(verdict.effect, 3),
        paths_before=paths_before,
        paths_after=paths_after,
        context=find_context(before, after),
        unusual=most_unusual(after, scores),
        new_work=verdict.new_work,
    )
    if not verdict.drifted:
        sensitivity = find_sensitivity(verdict, sides)
        return replace(evidence, examples=unusual_examples(after, scores), sensitivity=sensitivity)

    found = find_changes(verdict, sides)
    suspects = find_suspects(before, after)
    model = next((suspect.subject for suspect in suspects if suspect.kind == "model"), None)
    onset = find_onset(before, after, found, model, zone)
    if onset is None and (lead_up := in_order(earlier)):
        onset = find_onset(before, lead_up + after, found, model, zone)
    changes = tuple(described.change for described in found)
    if previous:
        onset = continued_onset(previous, changes, onset)
    degrees = degrees_of_change(before + after, found[:1])
    return replace(
        evidence,
        changes=changes,
        onset=onset,
        suspects=suspects,
        confined_to=find_confinement(before, after, found[0]),
        examples=changed_examples(before, after, degrees, scores, onset),
    )


def headline(evidence: Evidence) -> str:
    """One line: the strongest change, since when, and the first suspect; or that all is calm."""
    runs = plural(evidence.candidate_runs, "run")
    baseline = plural(evidence.baseline_runs, "baseline run")
    if not evidence.changes:
        if evidence.p_value is None:
            return f"No clear change in {runs} against {baseline}; too few to compare closely."
        return f"No change of note in {runs} against {baseline}."
    first, *others = evidence.changes
    line = evidence.lead
    if evidence.suspects:
        line += f" Suspect: {evidence.suspects[0].text}."
    if titles := [t for t in dict.fromkeys(each.title for each in others) if t != first.title]:
        line += f" Also: {'; '.join(titles[:2])}."
    return line
