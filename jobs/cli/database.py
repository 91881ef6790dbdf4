"""Commands that look after the store."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.errors import InputError
from monitor.text.times import parse_duration
from monitor.text.wording import plural

from .output import print_json, say
from .session import AsJson, AsOf, Session, session_of

if TYPE_CHECKING:
    from monitor.store import Store

commands = typer.Typer(name="db", help="Upgrade, back up, move or prune the store.")


@commands.command()
def upgrade(context: typer.Context, as_json: AsJson = False) -> None:
    """Bring the store to this release's format now. Any other command would do so too."""
    from monitor.store.db.upgrade import revisions

    store = session_of(context).store
    found, newest = store.format_found, revisions()[-1]
    if as_json:
        print_json({"database": store.location, "from": found, "to": newest})
    elif found is None:
        say(f"Created {store.location} in format {newest}.")
    elif found == newest:
        say(f"{store.location} is in format {newest} already.")
    else:
        say(f"Upgraded {store.location} from format {found} to {newest}.")


@commands.command()
def backup(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", show_default=False)],
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write the store, as of one moment, to a SQLite file. It may be in use meanwhile."""
    from monitor.store.db import copying

    target = copying.file_of(file)
    if target is None:
        raise InputError("a backup is a file; `driftline db copy` fills a Postgres database")
    store = _existing_store(session_of(context))
    copying.backup(store, target, overwrite=force)
    size = target.stat().st_size
    if as_json:
        print_json({"database": store.location, "backup": str(target), "bytes": size})
    else:
        say(f"Backed up {store.location} to {target} ({size / 10**6:,.1f} MB).")


@commands.command()
def copy(
    context: typer.Context,
    url: Annotated[str, typer.Argument(metavar="URL|PATH", show_default=False)],
    as_json: AsJson = False,
) -> None:
    """Copy the store, with all its history, into an empty SQLite or Postgres database."""
    from monitor.store.db import copying, engines

    target = engines.describe(engines.parse_url(url))
    store = _existing_store(session_of(context))
    rows = sum(copying.copy(store, url).values())
    if as_json:
        print_json({"database": store.location, "target": target, "rows": rows})
    else:
        say(f"Copied {plural(rows, 'row')} from {store.location} to {target}.")
        say("To use it, set `url` under [database] in the config.")


@commands.command()
def prune(
    context: typer.Context,
    before: Annotated[
        str | None, typer.Option(metavar="TIME", help="Drop what is older than this.")
    ] = None,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="LENGTH", help="Such as 90d. Default: the configured retention."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and drop nothing.")] = False,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Drop old runs and events for good. Reports, baselines, findings and incidents stay."""
    from ..retention.prune import check_cut, prune
    from ..schedule.job_log import journal

    session = session_of(context)
    now = min(session.as_of(as_of), session.now())
    cut, store = _cut(session, before, older_than, now), _existing_store(session)
    check_cut(store, session.config, cut, now)
    if dry_run:
        pruned = prune(store, session.config, cut, now, dry_run=True)
    else:
        with journal(store, "prune", now, session.now) as entry:
            pruned = prune(store, session.config, cut, now)
            entry.summary = pruned.summary
    if as_json:
        print_json(pruned)
    else:
        say(f"{pruned.summary[0].upper()}{pruned.summary[1:]}.")


def _cut(session: Session, before: str | None, older_than: str | None, now: datetime) -> datetime:
    if before is not None and older_than is not None:
        raise InputError("give --before or --older-than, not both")
    if time := session.time("--before", before):
        return time
    age = session.config.database.retention if older_than is None else parse_duration(older_than)
    if age is None:
        raise InputError("say what to drop: give --older-than 90d, or --before TIME")
    return now - age


def _existing_store(session: Session) -> "Store":
    """A mistyped path must not pass for a good backup of a store that is made on the spot."""
    from monitor.store.db.copying import file_of

    if (file := file_of(session.database)) and not file.exists():
        raise InputError(f"there is no store at {file}; name it with --db or --config")
    session.reads_runs = False  # the store is taken as it is
    return session.store
