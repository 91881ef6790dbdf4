"""The command that reads logs into the store."""

from collections.abc import Callable, Sequence
from itertools import count
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict, astuple, replace

from monitor.config.settings import Config, PlatformKind, ReadingConfig, SourceConfig
from monitor.errors import InputError
from monitor.model.records import Rejected
from monitor.model.spans import NO_AGENT, NO_VERSION
from monitor.privacy.secrets import masked
from monitor.text.wording import minute, plural

from .output import print_json, say, warn
from .progress import progress_bar
from .session import AsJson, Session, session_of
from .tables import print_table

if TYPE_CHECKING:
    from monitor.sources.protocol import Found
    from monitor.store import Store

    from ..ingest.job import Ingested

_SHOWN_REJECTIONS = 20

commands = typer.Typer()


@commands.command()
def ingest(
    context: typer.Context,
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH",
            help="Files, folders, globs, buckets, darwin-agents databases, or - for stdin.",
        ),
    ] = None,
    platform: Annotated[
        PlatformKind | None,
        typer.Option("--from", help="Pull from a platform, by its usual environment variables."),
    ] = None,
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --from: the project or experiment.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="90d", help="With --from: how far back, or from which date."),
    ] = None,
    log_format: Annotated[
        str | None, typer.Option("--format", metavar="FORMAT", help="Default: chosen by content.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Where the log does not say.")
    ] = None,
    prompt_version: Annotated[
        str | None,
        typer.Option(metavar="VERSION", help="Where the log does not say; or from-system-prompt."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be read, and store nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Read logs into the store. Without a path, read what is new in the configured sources."""
    from ..ingest.paths import locate

    session = session_of(context)
    flags = {"format": log_format, "agent": agent, "prompt_version": prompt_version}
    given = {key: value for key, value in flags.items() if value is not None}
    settings = ReadingConfig(**given)
    settings.options(session.config.zone, session.now())  # refuses a bad flag before any file
    if platform and paths:
        raise InputError("give a path or --from, not both")
    if (project or since) and not platform:
        raise InputError("--project and --since go with --from")
    if not (paths or platform or session.config.sources):
        raise InputError(
            "nothing to read; name a file, use --from, or add [[sources]] to the config"
        )
    chosen = (
        _pulled(session.config, platform, project, since) if platform else session.config.sources
    )
    sources = tuple(replace(source, **given) for source in chosen)
    config = replace(session.config, sources=sources)
    named = locate(paths, settings, sources) if paths else None
    if dry_run:
        done = _preview(session, config, named, as_json)
    else:
        session.reads_runs = False
        done = _ingest(session, session.store, config, named)
        if as_json:
            print_json(done.counts)
        elif not done.problems or any(astuple(done.counts)):
            say(f"{done.summary}.")
    for note, times in done.notes.most_common():
        warn(f"note: {note} ({times:,}×)")
    if any(note.startswith((NO_AGENT, NO_VERSION)) for note in done.notes):
        warn("note: --agent and --prompt-version, or a source's keys, say what the log does not")
    for warning in done.warnings:
        warn(f"warning: {warning}")
    for problem in done.problems:
        warn(f"error: {problem}")
    raise typer.Exit(2 if done.problems or done.counts.rejected else 0)


def _pulled(
    config: Config, kind: PlatformKind, project: str | None, since: str | None
) -> Sequence[SourceConfig]:
    """Take the configured sources of that kind and project, or else make one."""
    own = [each for each in config.sources if each.kind == kind and project in (None, each.project)]
    own = own or [SourceConfig(kind=kind, project=project or "")]
    sources = [replace(each, since=since or each.since) for each in own]
    for problem in sources[0].problems():
        raise InputError(f"--{problem}")
    return sources


def read_sources(session: Session) -> None:
    """Bring the store up to date before a job. What is wrong with a source does not stop it."""
    if session.config.sources:
        done = _ingest(session, session.store, session.config, None)
        for problem in done.warnings + done.problems:
            warn(f"warning: {problem}")


def _ingest(session: Session, store: "Store", config: Config, named: "Found | None") -> "Ingested":
    from ..ingest.hosts import record_sources
    from ..ingest.job import Watcher, ingest
    from ..ingest.sources import ingest_sources, survey
    from ..schedule.job_log import journal
    from ..status.unstable_names import unstable_names

    now = session.now()
    with journal(store, "ingest", now, session.now) as entry, progress_bar() as show:
        watcher = Watcher(_rejection_printer(), show)
        if named:
            done = ingest(store, config, named, now, watcher)
        else:
            done = ingest_sources(store, config, surveyed := survey(store, config), now, watcher)
            if config.sources == session.config.sources:
                entry.error = record_sources(store, surveyed, session.config_file, now)
        entry.summary = done.outcome
    if done.counts.runs:
        with store.read() as tx:
            done.warnings += unstable_names(tx)
    return done


def _preview(session: Session, config: Config, named: "Found | None", as_json: bool) -> "Ingested":
    """Ingest into a scratch store, and show what that gave."""
    from monitor.store import Store

    from ..ingest.dry_run import groups

    with TemporaryDirectory() as folder, Store(f"{folder}/dry-run.db", config) as scratch:
        done = _ingest(session, scratch, config, named)
        found = groups(scratch)
    if as_json:
        print_json({**asdict(done.counts), "formats": done.formats, "agents": found})
        return done
    unit = "file" if named or not any(source.kind for source in config.sources) else "log"
    formats = ", ".join(plural(count, f"{name} {unit}") for name, count in done.formats.items())
    would = f"{formats}; in an empty store that makes {done.summary}" if formats else "nothing"
    say(f"Would read {would}. Nothing was stored.")
    if found:
        zone = config.zone
        say()
        print_table(
            ("agent", "version", "runs", "traced", "calls", "failed", "from", "to"),
            (
                (*astuple(g)[:6], minute(g.first_run_at, zone), minute(g.last_run_at, zone))
                for g in found
            ),
        )
    return done


def _rejection_printer() -> Callable[[Rejected], None]:
    """Give a function that shows the first rejected lines, as they come."""
    numbers = count(1)

    def show(rejected: Rejected) -> None:
        if (number := next(numbers)) <= _SHOWN_REJECTIONS:
            warn(f"{rejected.source}:{rejected.line}: {masked(rejected.cause)}")
        elif number == _SHOWN_REJECTIONS + 1:
            warn("… and more: `driftline runs rejected` lists them all")

    return show
