"""The table of what a tick does: the jobs that have slots, and the steps around them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import partial
from typing import Literal

from monitor.config.schedule import window_end
from monitor.config.settings import Config
from monitor.store.schedule.slots import Slot

from . import steps, weekly_steps
from .runner import Runner


@dataclass(frozen=True)
class Job:
    """Work that falls due on a cron schedule. A slot in which it raises is tried again."""

    name: str
    cron: str
    run: Callable[[Runner, Slot], steps.Done]
    as_of: Callable[[datetime, tzinfo], datetime] = lambda due_at, zone: due_at
    # After a pause, "each" runs every missed slot, in order. With "merge" a slot covers all those
    # before it, so only the newest runs, and the newest before each slot of an "each" job.
    # "skip" is for work that is slow and costs money. Only its newest slot runs, in a thread of
    # its own once the tick has given up its turn, and is used up even if the job raises.
    catch_up: Literal["each", "merge", "skip"] = "merge"


def jobs(config: Config) -> list[Job]:
    return [
        Job("nightly", config.schedule.nightly, steps.run_nightly),
        Job("weekly", config.schedule.weekly, weekly_steps.run_weekly, window_end, catch_up="each"),
        *(
            Job(probe.name, probe.schedule, partial(steps.run_probe, probe), catch_up="skip")
            for probe in config.probes
        ),
    ]


# Every tick takes these steps, and each finds out for itself whether it has work.
BEFORE_SLOTS = (
    steps.repair_horizon,
    steps.retire_removed_jobs,
    steps.read_sources,
    steps.assemble_waiting_spans,
    weekly_steps.finish_interrupted_weekly,
)
AFTER_SLOTS = (weekly_steps.judge_late_runs, steps.prune_after_nightly, steps.report_lost_runs)
