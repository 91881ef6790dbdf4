"""The settings of a probe. `config.example.toml` explains each key."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, field

from monitor.config.reading import ReadOptions
from monitor.config.schedule import cron_problem
from monitor.errors import InputError
from monitor.notify.channel import is_web_address
from monitor.text.times import EPOCH

PROBE_SUFFIX = ".probe"  # the runs of a probe of `support` belong to the agent `support.probe`
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: [\t -~]*", re.ASCII)


class ProbeConfig(Struct, frozen=True, kw_only=True):
    agent: str
    tasks: str
    command: tuple[str, ...] = ()
    cwd: str = "."
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    repeats: Annotated[int, Meta(ge=1, le=100)] = 1
    schedule: str = "0 6 * * 0"
    timeout_seconds: Annotated[float, Meta(ge=0.1, le=86400)] = 120
    concurrency: Annotated[int, Meta(ge=1, le=64)] = 4
    prompt_version: str | None = None
    error_pattern: str | None = None

    @property
    def name(self) -> str:
        """The agent that its runs belong to, and the name of its job."""
        return self.agent + PROBE_SUFFIX

    def read_options(self, now: datetime = EPOCH) -> ReadOptions:
        return ReadOptions(
            agent=self.name,
            prompt_version=self.prompt_version,
            error_pattern=self.error_pattern,
            default_time=now,
        )

    def __repr__(self) -> str:
        return f"ProbeConfig({self.agent!r}, …)"  # the URL and headers may hold secrets


def probe_problems(probes: Sequence[ProbeConfig]) -> Iterator[str]:
    """Yield the mistakes in the settings, without repeating a value."""
    for number, probe in enumerate(probes):
        key = f"probes[{number}]"
        if not probe.agent.strip() or probe.agent.endswith(PROBE_SUFFIX):
            yield f"{key}.agent must be the agent's own name, without {PROBE_SUFFIX}"
        if any(other.agent == probe.agent for other in probes[:number]):
            yield f"{key} is a second probe of its agent; put the tasks in one file, or rename it"
        if bool(probe.command) == bool(probe.url):
            yield f"{key} needs a command or a url, and not both"
        if probe.url and not is_web_address(probe.url.strip()):
            yield f"{key}.url must be an address that starts with http:// or https://"
        if not all(_HEADER.fullmatch(f"{k}: {v.strip()}") for k, v in probe.headers.items()):
            yield f"{key}.headers: a header is a name and one line of ASCII text"
        if problem := cron_problem(probe.schedule):
            yield f'{key}.schedule: {problem}; write it like "0 6 * * 0"'
        try:
            probe.read_options()
        except InputError as error:
            yield f"{key}: {error}"
