"""Reads the config file, and says exactly what is wrong with one."""

import difflib
import glob
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import available_timezones

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from monitor import notify
from monitor.config.probes import PROBE_SUFFIX, probe_problems
from monitor.config.schedule import cron_problem
from monitor.config.settings import Config
from monitor.errors import ConfigError, InputError
from monitor.model.rules import Rule
from monitor.text.encoding import decode_file

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_SQLITE_FILE = re.compile(r"(sqlite[+\w]*:///|(?![\w+]+://))(.+)")
_SCALARS: dict[type, tuple[type, str]] = {
    inspect.BoolType: (bool, "true or false"),
    inspect.FloatType: (float, "a number"),
    inspect.IntType: (int, "a whole number"),
    inspect.StrType: (str, "text in quotes"),
}


def load_config(path: Path, environment: Mapping[str, str]) -> Config:
    """Read and check a config file. Paths are relative to it; `${NAME}` reads `environment`."""
    try:
        data = path.read_bytes()
        table = tomllib.loads(re.sub(r"\r+\n?", "\n", decode_file(data)))
        table = _checked(table, inspect.type_info(Config), "", environment)
        config = msgspec.convert(_with_agents_filled_in(table), Config)
        _check_meaning(config)
    except OSError as error:
        raise ConfigError(
            f"cannot read the config file {path}: {error.strerror}; `driftline init` writes one"
        ) from None
    except UnicodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}{_toml_hint(data)}") from None
    except (ConfigError, msgspec.ValidationError) as error:
        raise ConfigError(f"{path}: {error}") from None
    return _with_paths_resolved(config, path.parent)


def _toml_hint(data: bytes) -> str:
    if any(quote.encode() in data for quote in "“”‘’"):
        return '; use straight quotes (")'
    if re.search(rb'= *"[^"\n]*\\', data):
        return "; put a path with backslashes in 'single quotes'"
    return ""


def _checked(value: Any, kind: inspect.Type, key: str, environment: Mapping[str, str]) -> Any:
    """Convert a value to its type, key by key.

    One `msgspec.convert` of the whole would leave an agent's name out of its error, and repeat
    the value, which may be a secret.
    """
    match kind:
        case inspect.UnionType():
            members = [each for each in kind.types if not isinstance(each, inspect.NoneType)]
            # Where a key takes one value or a list, the list is declared last.
            return _checked(value, members[-1 if type(value) is list else 0], key, environment)
        case inspect.StructType() | inspect.DictType() if not isinstance(value, dict):
            raise ConfigError(f"{key} must be a table of keys, not a single value or a list")
        case inspect.StructType(cls=cls) if cls is Rule:
            try:
                return Rule(**_checked_table(value, kind, key, environment))
            except ValueError as error:
                raise ConfigError(f"{key}: {error}") from None
        case inspect.StructType():
            return _checked_table(value, kind, key, environment)
        case inspect.DictType():
            return {
                name: _checked(item, kind.value_type, f"{key}.{name}", environment)
                for name, item in value.items()
            }
        case inspect.VarTupleType():
            return [
                _checked(item, kind.item_type, f"{key}[{i}]", environment)
                for i, item in enumerate(value if isinstance(value, list) else [value])
            ]
    if isinstance(value, str):
        value = _VARIABLE.sub(lambda found: _variable_value(found, key, environment), value)
    return _checked_scalar(value, kind, key)


def _checked_table(
    table: dict[str, Any], kind: inspect.StructType, key: str, environment: Mapping[str, str]
) -> dict[str, Any]:
    fields = {field.encode_name: field for field in kind.fields}
    prefix = f"{key}." if key else ""
    for name in table:
        if name not in fields:
            raise ConfigError(f"unknown key {prefix}{name}; {_suggestion(name, fields, prefix)}")
    for name, field in fields.items():
        if field.required and name not in table:
            raise ConfigError(f"{prefix}{name} is missing")
    return {
        name: _checked(value, fields[name].type, prefix + name, environment)
        for name, value in table.items()
    }


def _checked_scalar(value: Any, kind: inspect.Type, key: str) -> Any:
    if isinstance(kind, inspect.LiteralType):
        if (word := str(value).strip().lower()) not in kind.values:
            raise ConfigError(f"{key} must be one of {', '.join(map(str, kind.values))}")
        return word
    plain, wanted = _SCALARS[type(kind)]
    low, high = getattr(kind, "ge", None), getattr(kind, "le", None)
    try:
        return msgspec.convert(value, Annotated[plain, msgspec.Meta(ge=low, le=high)], strict=False)
    except msgspec.ValidationError:
        if low is not None:
            wanted += f" from {low:g} " + ("up" if high is None else f"to {high:g}")
        raise ConfigError(f"{key} must be {wanted}") from None


def _suggestion(name: str, siblings: Collection[str], prefix: str) -> str:
    if nearest := difflib.get_close_matches(name.lower(), list(siblings), n=1, cutoff=0.7):
        return f"did you mean {prefix}{nearest[0]}?"
    if elsewhere := [key for key in _all_keys(Config) if key.rpartition(".")[2] == name]:
        # An agent's own `canary.window_days` is meant, and not the whole fleet's.
        within = prefix if elsewhere[0].partition(".")[0] in siblings else ""
        return f"did you mean {within}{elsewhere[0]}? A key belongs to the [table] above it"
    if nearest := difflib.get_close_matches(name.lower(), list(siblings), n=1, cutoff=0.5):
        return f"did you mean {prefix}{nearest[0]}?"
    return f"the keys there are {', '.join(siblings)}"


def _all_keys(section: type[msgspec.Struct], prefix: str = "") -> Iterable[str]:
    for field in msgspec.structs.fields(section):
        yield prefix + field.encode_name
        if isinstance(field.default, msgspec.Struct):
            yield from _all_keys(type(field.default), f"{prefix}{field.encode_name}.")


def _variable_value(found: re.Match[str], key: str, environment: Mapping[str, str]) -> str:
    escaped, name = found.groups()
    if escaped:
        return found[0][1:]
    if name not in environment:
        raise ConfigError(f"{key} reads the environment variable {name}, which is not set")
    return environment[name]


def _with_agents_filled_in(table: dict[str, Any]) -> dict[str, Any]:
    """Give a probe the settings of its agent, and an agent those of the fleet, under their own."""
    agents = table.get("agents", {})
    for name in agents.keys() & {probe["agent"] for probe in table.get("probes", ())}:
        shared = {key: value for key, value in agents[name].items() if key != "enabled"}
        agents[name + PROBE_SUFFIX] = _overlaid(shared, agents.get(name + PROBE_SUFFIX, {}))
    for agent in agents.values():
        for section in agent.keys() & {"canary", "audits"}:
            agent[section] = _overlaid(table.get(section, {}), agent[section])
    return table


def _overlaid(base: Any, own: Any) -> Any:
    if not isinstance(own, dict):
        return own
    return base | {key: _overlaid(base.get(key, {}), value) for key, value in own.items()}


def _check_meaning(config: Config) -> None:
    try:
        config.zone  # noqa: B018
    except (KeyError, ValueError, OSError):
        # Only places: EST is hours from CEST, and Etc/GMT+2 lies west of Greenwich.
        places = [name for name in available_timezones() if re.match("(?!Etc).+/", name)]
        nearest = difflib.get_close_matches(config.timezone, places, n=1)
        cure = f"did you mean {nearest[0]}?" if nearest else "use a name such as Europe/Berlin"
        raise ConfigError(f"timezone {config.timezone!r} is unknown; {cure}") from None
    for job, cron in msgspec.structs.asdict(config.schedule).items():
        if problem := cron_problem(cron):
            raise ConfigError(f'schedule.{job}: {problem}; write it like "0 8 * * 1"')
    for index, source in enumerate(config.sources):
        for problem in source.problems():
            raise ConfigError(f"sources[{index}].{problem}")
    for key, reading in (
        *(("sources", each) for each in config.sources),
        ("receiver", config.receiver),
        *((f"receiver.services.{name}", each) for name, each in config.receiver.services.items()),
    ):
        try:
            reading.options(UTC, datetime(2000, 1, 1, tzinfo=UTC))
        except InputError as error:
            raise ConfigError(f"{key}: {error}") from None
    if config.base_url and not re.match(r"https?://[^\s/]+\S*$", config.base_url):
        raise ConfigError("base_url must be an address that starts with http:// or https://")
    if problem := next(chain(notify.problems(config), probe_problems(config.probes)), None):
        raise ConfigError(problem)


def _with_paths_resolved(config: Config, folder: Path) -> Config:
    def resolved(path: str) -> str:
        return str(folder / Path(path).expanduser())

    url = config.database.url
    if file := _SQLITE_FILE.fullmatch(url):
        url = file[1] + resolved(file[2])
    pattern_root = Path(glob.escape(str(folder)))
    ca_file = config.email.ca_file and resolved(config.email.ca_file)
    return replace(
        config,
        email=replace(config.email, ca_file=ca_file),
        database=replace(config.database, url=url),
        digest=replace(config.digest, dir=resolved(config.digest.dir)),
        probes=tuple(
            replace(probe, tasks=resolved(probe.tasks), cwd=resolved(probe.cwd))
            for probe in config.probes
        ),
        sources=tuple(
            source
            if source.kind or source.is_url
            else replace(source, path=str(pattern_root / Path(source.path).expanduser()))
            for source in config.sources
        ),
    )
