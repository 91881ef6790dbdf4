"""The families of features that the verdict can watch."""

from monitor.detectors.verdict.families import path
from monitor.detectors.verdict.family import Family

FAMILIES: dict[str, Family] = {
    "path": path.FAMILY,
}
