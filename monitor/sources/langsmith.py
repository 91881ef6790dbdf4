"""Pulls a LangSmith project's runs, with their feedback."""

import re
from functools import cached_property

from msgspec import Struct

from monitor.config.settings import SourceConfig
from monitor.readers.coerce import fields
from monitor.sources.api import Api, RefusedError, Row, T, from_environment
from monitor.sources.paging import Page, Query
from monitor.sources.protocol import PassingError, UnreachableError
from monitor.sources.pull import Platform, scores, times

_KEYS = "api_key and workspace (or LANGSMITH_API_KEY and LANGSMITH_WORKSPACE_ID)"
_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
_SELECTS = (
    *("ID", "NAME", "RUN_TYPE", "STATUS", "START_TIME", "END_TIME", "ERROR", "EXTRA", "METADATA"),
    *("INPUTS", "OUTPUTS", "PARENT_RUN_IDS", "TRACE_ID", "THREAD_ID", "DOTTED_ORDER", "IS_ROOT"),
    *("PROMPT_TOKENS", "COMPLETION_TOKENS", "PROMPT_TOKEN_DETAILS", "TAGS"),
)


class _Project(Struct):
    id: str
    tenant_id: str | None = None


class _Runs(Struct):
    items: list[Row]
    next_cursor: str | None = None


class LangSmith(Platform):
    format = "langsmith"

    def __init__(self, config: SourceConfig) -> None:
        url = config.url or _variable("ENDPOINT") or "https://api.smith.langchain.com"
        self._key = config.api_key.strip() or _variable("API_KEY")
        self._workspace = config.workspace or _variable("WORKSPACE_ID")
        self._name = config.project or _variable("PROJECT") or "default"
        # A self-hosted endpoint ends in /api or /api/v1. Projects are below that, runs are not.
        root = re.sub(r"(/api(/v1)?)?/*$", "", url.strip(), count=1)
        self._prefix = url.strip()[len(root) :].rstrip("/")
        headers = {"X-API-Key": self._key, "X-Tenant-Id": self._workspace}
        api = Api("LangSmith", root, _KEYS, [self._key], headers)
        super().__init__(config, api, f"{self._workspace}/{self._name}")

    def fetch(self, query: Query) -> Page:
        body = {
            "project_ids": [self._project.id],
            "min_start_time": query.start,
            "max_start_time": query.end,
            "page_size": query.limit,
            "cursor": query.token,
            "selects": (*_SELECTS, "FEEDBACK_STATS") if self.config.score else _SELECTS,
        }
        missing = "check the project and the URL; a self-hosted server needs version 0.16"
        runs = self.api.call("/api/v2/runs/query", _Runs, body=body, missing=missing)
        running = times(run.get("start_time") for run in runs.items if not run.get("end_time"))
        found = ((run.get("trace_id"), run.get("id"), self._score(run)) for run in runs.items)
        return Page(runs.items, runs.next_cursor, list(running), scores(found))

    def link(self, trace_id: str) -> str | None:
        site = re.sub(r"\bapi\.(?=smith\.langchain\.com$)", "", self.api.url)
        tenant = self._project.tenant_id
        return tenant and f"{site}/o/{tenant}/projects/p/{self._project.id}/r/{trace_id}"

    def _score(self, run: Row) -> object:
        stats = run.get("feedback_stats")
        return fields(stats.get(self.config.score)).get("avg") if type(stats) is dict else None

    @cached_property
    def _project(self) -> _Project:
        if not self._key:
            raise UnreachableError("LangSmith needs api_key (or LANGSMITH_API_KEY)")
        if _UUID.fullmatch(self._name):
            try:
                return self._sessions(f"/{self._name}", _Project)
            except PassingError:
                raise
            except UnreachableError:  # only links need it; the query says what is wrong
                return _Project(self._name, self._workspace or None)
        if found := self._sessions("", list[_Project], {"name": self._name, "limit": 1}):
            return found[0]
        raise UnreachableError(
            f"{self.api.name} has no project {self._name!r}; check its name, and the workspace"
        )

    def _sessions(self, path: str, shape: type[T], query: Row | None = None) -> T:
        """Ask about projects. A self-hosted server has them below a prefix that a URL may lack."""
        try:
            return self.api.call(f"{self._prefix}/sessions{path}", shape, query=query)
        except UnreachableError as error:
            is_refused = isinstance(error, RefusedError) and error.status != 404
            if self._prefix or is_refused or isinstance(error, PassingError):
                raise
        return self.api.call(f"/api/v1/sessions{path}", shape, query=query)


def _variable(name: str) -> str:
    return from_environment(f"LANGSMITH_{name}", f"LANGCHAIN_{name}")
