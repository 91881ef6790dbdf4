"""Short ways to see what a store holds."""

from monitor.store.alerts import incidents
from monitor.store.audits import findings


def all_findings(store):
    with store.read() as tx:
        return findings.find(tx, findings.Filter())


def all_incidents(store):
    with store.read() as tx:
        return incidents.find(tx, incidents.Filter())
