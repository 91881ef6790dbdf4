"""The path: which tools a run calls, in what order, how often, and which of the calls fail."""

from monitor.detectors.verdict.families.path.features import core, statistics, tabulate
from monitor.detectors.verdict.families.path.wording import describe
from monitor.detectors.verdict.family import Family

FAMILY = Family(2, lambda run: True, tabulate, statistics, describe, core)
