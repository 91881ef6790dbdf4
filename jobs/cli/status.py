"""The command that shows how things stand."""

import typer

from monitor.text.wording import date, minute, plural

from .output import print_json, say
from .session import AsJson, session_of
from .tables import print_table

commands = typer.Typer()

_SHOWN_DELIVERIES = 20


@commands.command()
def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Show each agent's state, and when the jobs last ran."""
    from monitor.reports.acceptances import condition_of
    from monitor.store.canary import baselines

    from ..status import overview
    from ..status.health import next_step, overdue

    session = session_of(context)
    zone = session.config.zone
    with session.store.read() as tx:
        state = overview.status(tx, session.config, session.store.location, session.now())
        accepted = baselines.accepted(tx, [agent.report for agent in state.agents])
        late = overdue(tx, session.config, session.now())
    if as_json:
        print_json(state)
        return
    say(f"Store: {state.database}", "")
    if not state.agents:
        say("No runs yet. Add some with `driftline ingest FILE`, or try `driftline demo`.")
    else:
        print_table(
            ("agent", "version", "last run", "last report", "status"),
            (
                (
                    agent.agent_name + ("" if agent.enabled else " (disabled)"),
                    agent.active_version,
                    agent.last_run_at and minute(agent.last_run_at, zone),
                    agent.report and date(agent.report.window_end, zone),
                    _standing(
                        condition_of(agent.report, accepted) if agent.report else None,
                        agent.alerting_findings,
                    ),
                )
                for agent in state.agents
            ),
        )
    if state.jobs:
        say()
        print_table(
            ("job", "last started", "status", "outcome"),
            (
                (job.job, minute(job.started_at, zone), job.status, job.summary)
                for job in state.jobs
            ),
        )
    for job in state.jobs:
        for failure in job.failures:
            say(f"{job.job} failed for {failure.agent_name}: {failure.error}")
    if late:
        say("", *(each.text(zone) for each in late))
    if state.outbox:
        say("", f"{plural(len(state.outbox), 'message')} not sent yet. {next_step(state.outbox)}")
        print_table(
            ("to", "tries", "next try", "subject", "error"),
            (
                (
                    d.to,
                    d.tries,
                    "refused" if d.refused else d.next_try_at and minute(d.next_try_at, zone),
                    d.subject,
                    d.error,
                )
                for d in state.outbox[:_SHOWN_DELIVERIES]
            ),
        )
    if state.incidents:
        say("", f"{plural(len(state.incidents), 'incident')} open; see `driftline incidents list`.")
    if state.rejected:
        say("", f"{plural(state.rejected, 'line')} rejected; see `driftline runs rejected`.")


def _standing(condition: str | None, findings: int) -> str | None:
    if not findings:
        return condition
    verdict = f", and {condition}" if condition not in (None, "ok") else ""
    return f"needs attention: {plural(findings, 'finding')}{verdict}"
