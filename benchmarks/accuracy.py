"""Scores false alarms, catches and delay: python -m benchmarks.accuracy [FOLDER]

Each trial tells one story with runs drawn from a set-up, none of them twice. The stories go
through a store and a tick a day, and the incidents are counted. The gate is scored on pairs of
sets with the same tasks.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from contextlib import chdir
from datetime import timedelta
from itertools import product
from pathlib import Path
from random import Random
from statistics import median

import numpy as np
from msgspec.structs import replace

import monitor
from benchmarks import corpus
from monitor.config.settings import Config
from monitor.detectors.tasks import users_of_tools
from monitor.detectors.verdict.calibration import rate_of
from monitor.detectors.verdict.faults import faults_for
from monitor.intake.batches import write_all
from monitor.jobs.schedule.tick import tick
from monitor.store import Store
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from tests.builders import day

DAYS = 35  # the change comes in the third week
GATE_TASKS = 20


def unchanged(runs, other, rng):
    return runs


def broken_tool(runs, other, rng):
    return _with_fault("broken-tool", runs, rng)


def grinding(runs, other, rng):
    return _with_fault("grinding", runs, rng)


def _with_fault(name, runs, rng):
    """Inject one of the faults that `driftline calibrate` tries."""
    generator = np.random.default_rng(rng.getrandbits(32))
    harm = next((fault.harm for fault in faults_for(runs) if fault.name == name), None)
    return [harm(run, generator) for run in runs] if harm else runs


def another_setup(runs, other, rng):
    """Another model, prompt or tool set does the same kind of work."""
    theirs = {task: rng.sample(found, len(found)) for task, found in other.by_task().items()}
    same = [theirs[run.task].pop() for run in runs if theirs.get(run.task)]
    spare = [run for found in theirs.values() for run in found]
    return same + rng.sample(spare, min(len(spare), len(runs) - len(same)))


CHANGES = (unchanged, broken_tool, grinding, another_setup)


def draw(setups, change, rng):
    """Choose a set-up, and another of its suite where the story needs one; `None` if none has."""
    if change is not another_setup:
        return rng.choice(setups), None
    pairs = [(a, b) for a in setups for b in setups if a is not b and a.suite == b.suite]
    return rng.choice(pairs) if pairs else None


def weeks_of(name, setup, other, change, volume, rng, new_mix):
    """Lay out one agent's five weeks. Return its runs, and the time of the change."""
    runs = rng.sample(setup.runs, min(len(setup.runs), volume * DAYS // 7))
    if new_mix:  # like requests sort together, so the work moves from one kind to another
        runs.sort(key=lambda run: (run.task_type or "", run.task or ""))
        runs = [
            runs[i] for i in np.argsort([i + rng.gauss(0, len(runs) / 4) for i in range(len(runs))])
        ]
    times, at = sorted(rng.uniform(0, DAYS) for _ in runs), rng.uniform(14, 21)
    cut = sum(time < at for time in times)
    runs[cut:] = change(runs[cut:], other, rng)
    # Only behaviour may tell: the model's name and the scores are withheld.
    same = {"prompt_version": "v1", "model": None, "metrics": None, "success": None}
    return [
        replace(run, id=str(n), agent_name=name, started_at=day(time), completed_at=None, **same)
        for n, (time, run) in enumerate(zip(times, runs, strict=False))
    ], day(at)


def first_alerts(runs):
    """Tick each morning, and note when each agent first had an alert about its behaviour."""
    config, first = Config(), {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Store("scored.db") as store:
        write_all(store, runs, config)
        for now in (day(number) + timedelta(hours=9) for number in range(1, DAYS + 1)):
            tick(store, config, now, lambda now=now: now)
            with store.read() as tx:
                # What the other audits find in the runs is true of them, and no change.
                health = {each.id for each in findings.find(tx, findings.Filter()) if each.tool}
                for each in incidents.find(tx, incidents.Filter()):
                    if each.kind == "drift" or each.subject in health:
                        first.setdefault(each.agent_name, now)
    return first


def score_alerts(setups, trials, volume, rng):
    stories = {"unchanged, new mix of work": (unchanged, True)}
    stories |= {change.__name__: (change, False) for change in CHANGES}
    runs, changed_at = [], defaultdict(dict)
    for (story, (change, new_mix)), trial in product(stories.items(), range(trials)):
        if pair := draw(setups, change, rng):
            agent = f"{story} {trial}"
            own, changed_at[story][agent] = weeks_of(agent, *pair, change, volume, rng, new_mix)
            runs += own
    first = first_alerts(runs)
    for story, times in changed_at.items():
        delays = [
            (first[agent] - at) / timedelta(1) for agent, at in times.items() if agent in first
        ]
        if stories[story][0] is unchanged:
            yield line(story, len(delays), trials)
        else:
            late = [delay for delay in delays if delay > 0]  # an earlier alert is no catch
            yield line(
                story, len(late), trials, f"median delay {median(late):.1f} days" if late else ""
            )


def score_gate(setups, trials, repeats, rng):
    def repeated(setup):
        return [runs for runs in setup.by_task().values() if len(runs) >= 2 * repeats]

    setups = [each for each in setups if len(repeated(each)) >= GATE_TASKS * 0.75]
    for change in CHANGES if setups else ():
        failed = Counter()
        for _ in range(trials):
            if not (pair := draw(setups, change, rng)):
                return
            setup, other = pair
            tasks = repeated(setup)
            chosen = [
                rng.sample(t, 2 * repeats) for t in rng.sample(tasks, min(GATE_TASKS, len(tasks)))
            ]
            before, after = ([run for runs in chosen for run in runs[side::2]] for side in (0, 1))
            result = monitor.compare(before, change(after, other, rng))
            failed.update({"any", *(each.kind for each in result.reasons)} if not result else ())
        count = failed.pop("any", 0)
        yield line(change.__name__, count, trials, ", ".join(f"{k} {n}" for k, n in failed.items()))


def line(story, count, trials, detail=""):
    rate = rate_of([n < count for n in range(trials)])
    interval = f"({rate.low:.1%} to {rate.high:.1%})"
    return f"  {story.replace('_', ' '):28} {rate.rate:6.1%} {interval:18} {detail}".rstrip()


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="default: simulated runs")
    parser.add_argument("--trials", type=int, default=50, help="for each story")
    parser.add_argument("--volume", type=int, default=40, help="runs a week, if there are enough")
    parser.add_argument("--repeats", type=int, default=1, help="of each task, for the gate")
    parser.add_argument("--only", choices=("alerts", "gate"))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args(arguments)
    setups = corpus.from_folder(options.folder) if options.folder else corpus.simulated()
    if not (setups := [each for each in setups if users_of_tools(each.runs)]):
        parser.error(f"{options.folder} has no .jsonl or .jsonl.gz file of runs with tool calls")
    print(
        f"{len(setups)} set-ups, {options.folder or 'simulated'}; {options.trials} trials a story"
    )
    for part, heading, score, size in (
        ("alerts", "Agents with an alert within five weeks", score_alerts, options.volume),
        ("gate", f"Gates that failed, on up to {GATE_TASKS} tasks", score_gate, options.repeats),
    ):
        if options.only in (None, part):
            print(f"{heading} (95% interval)")
            for each in score(setups, options.trials, size, Random(options.seed)):
                print(each, flush=True)


if __name__ == "__main__":
    main()
