"""Sets two sides beside each other in every watched family."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from monitor.detectors.verdict.behaviour import Feature
from monitor.detectors.verdict.contrast import Contrast, Signal, contrast, signals
from monitor.detectors.verdict.design import Design
from monitor.detectors.verdict.families import FAMILIES
from monitor.detectors.verdict.permutation import Statistic, jointly

_SIGNALS_A_TABLE = 16
_CORE_SHARE = 0.7  # beside 1 for a family's other statistics
_WEIGHT_OF_ALL = 5  # beside the families' weights

TableName = tuple[str, str]  # a family, and one of its tables
Wander = Mapping[TableName, Mapping[Feature | None, float]]
"""How much each feature varies between an agent's quiet windows, beyond the luck of the runs, as a
share of the variance between runs. `None` stands for a table's other features."""


@dataclass(frozen=True)
class Comparison:
    design: Design
    families: dict[str, dict[str, Contrast]]

    def tables(self) -> Iterator[tuple[TableName, Contrast]]:
        for family, tables in self.families.items():
            yield from (((family, name), table) for name, table in tables.items())

    def signals(self) -> list[Signal]:
        """The largest differences, largest first."""
        found = [
            s for (family, _), t in self.tables() for s in signals(family, t, _SIGNALS_A_TABLE)
        ]
        return sorted(found, key=lambda signal: -abs(signal.z))

    def statistics(self) -> list[Statistic]:
        """Those of each family, and one for a change that is spread over several families."""
        found, cores = [], []
        for name, tables in self.families.items():
            family = FAMILIES[name]
            found += [s._replace(share=s.share * family.weight) for s in family.statistics(tables)]
            if family.core and (core := family.core(tables)).size:
                cores.append(core)
                found.append(jointly(family.weight * _CORE_SHARE, core, self.design))
        if len(cores) > 1:
            found.append(jointly(_WEIGHT_OF_ALL, np.hstack(cores), self.design))
        return [each for each in found if each.weights.size]


def compare(design: Design, watch: Collection[str], wander: Wander | None = None) -> Comparison:
    families: dict[str, dict[str, Contrast]] = {}
    for name, family in FAMILIES.items():
        if name in watch and any(family.is_logged(run.record) for run in design.runs):
            tables = family.tabulate(design.runs).items()
            families[name] = {
                key: _allowing_for(contrast(table, design), (wander or {}).get((name, key)))
                for key, table in tables
            }
    return Comparison(design, families)


def _allowing_for(table: Contrast, wander: Mapping[Feature | None, float] | None) -> Contrast:
    """Shrink each difference to what it is worth beside the noise of both runs and windows."""
    if not wander:
        return table
    variances = np.array([wander.get(feature, wander[None]) for feature in table.features])
    return table.discounted((1 + variances * table.precision) ** -0.5)
