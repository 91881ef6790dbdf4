"""An agent's prompt versions, and what each changed."""

from typing import NamedTuple

from monitor.reports import slugs
from monitor.store import Transaction
from monitor.store.retention import horizon

from ...canary.compare import TooFewRunsError, compare, prompt_diff
from ...status.overview import VersionOverview, versions_of
from ..backend import backend
from ..filters import page_of
from .lookup import agent_named, baselines_by_version, once, required
from .rendering import blueprint, render


class _Lineage(NamedTuple):
    version: VersionOverview
    parent: VersionOverview | None  # the declared one, or else the version before


def _versions(tx: Transaction, agent: str) -> dict[str, _Lineage]:
    """By slug, newest first."""

    def find() -> dict[str, _Lineage]:
        known = versions_of(tx, agent, backend().clock())
        by_name = {each.version: each for each in known}
        pairs = list(zip(known, [None, *known], strict=False))
        return {
            slugs.slug(each.version): _Lineage(each, by_name.get(each.parent_version or "", before))
            for each, before in reversed(pairs)
        }

    return once(("versions", agent), find)


@blueprint.get("/agents/<slug>/versions")
def version_list(slug: str) -> str:
    with backend().store.read() as tx:
        agent = agent_named(tx, slug)
        known, pruned = [each.version for each in _versions(tx, agent).values()], horizon.get(tx)
    return render("versions", agent=agent, versions=page_of(known), pruned=pruned)


@blueprint.get("/agents/<slug>/versions/<version_slug>")
def version(slug: str, version_slug: str) -> str:
    config, now = backend().config, backend().clock()
    with backend().store.read() as tx:
        agent = agent_named(tx, slug)
        this, parent = required(_versions(tx, agent).get(version_slug), "version")
        change, why_not = None, None
        if parent:
            try:
                change = compare(tx, config, agent, parent.version, this.version, now)
            except TooFewRunsError as error:
                why_not = str(error)
        entries, pruned = baselines_by_version(tx, agent).get(this.version, []), horizon.get(tx)
    return render(
        "version",
        agent=agent,
        version=this,
        parent=parent,
        change=change,
        why_not=why_not,
        diff=prompt_diff(parent, this) if parent else None,
        baselines=entries[::-1],
        pruned=pruned,
    )
