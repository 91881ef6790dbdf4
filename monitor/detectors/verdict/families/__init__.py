"""The families of features that the verdict can watch."""

from monitor.detectors.verdict.families import answer, arguments, cost, path, results
from monitor.detectors.verdict.family import Family

FAMILIES: dict[str, Family] = {
    "path": path.FAMILY,
    "arguments": arguments.FAMILY,
    "results": results.FAMILY,
    "cost": cost.FAMILY,
    "answer": answer.FAMILY,
}
