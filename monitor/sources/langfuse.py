"""Pulls a Langfuse project's observations, and its scores."""

from functools import partial

from msgspec import Struct

from monitor.config.settings import SourceConfig
from monitor.readers.coerce import fields
from monitor.sources.api import Api, RefusedError, Row, from_environment
from monitor.sources.paging import Page, Query, Step, by_time
from monitor.sources.protocol import UnreachableError
from monitor.sources.pull import Platform, scores, times
from monitor.text.hashing import digest_of

_KEYS = "public_key and secret_key (or LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY)"
_FIELDS = "core,basic,io,metadata,model,usage,prompt,trace_context"
_LONG_METADATA = "attributes,attributes.gen_ai.tool.definitions"  # the rest is cut at 200


class _Meta(Struct):
    cursor: str | None = None


class _Listing(Struct):
    data: list[Row]
    meta: _Meta | None = None


class Langfuse(Platform):
    format = "langfuse"
    requests_a_tick = 20  # the Hobby plan allows 30 a minute

    def __init__(self, config: SourceConfig) -> None:
        url = config.url or from_environment("LANGFUSE_BASE_URL", "LANGFUSE_HOST")
        self._keys = keys = (
            config.public_key.strip() or from_environment("LANGFUSE_PUBLIC_KEY"),
            config.secret_key.strip() or from_environment("LANGFUSE_SECRET_KEY"),
        )
        api = Api("Langfuse", url or "https://cloud.langfuse.com", _KEYS, keys, auth=keys)
        super().__init__(config, api, digest_of(ascii(keys[0])))
        self._project_id, self._is_checked = None, not config.project

    def steps(self) -> dict[str, Step]:
        scored = {"scores": partial(by_time, self._scores)} if self.config.score else {}
        return super().steps() | scored

    def fetch(self, query: Query) -> Page:
        rows, token = self._list(
            "v2/observations",
            fields=_FIELDS,
            expandMetadata=_LONG_METADATA,
            fromStartTime=query.start,
            toStartTime=query.end,
            limit=query.limit,
            cursor=query.token,
        )
        if rows:
            self._project_id = rows[0].get("projectId")
        # An event is a moment, and never gets an end.
        running = (row for row in rows if not row.get("endTime") and row.get("type") != "EVENT")
        return Page(rows, token, list(times(row.get("startTime") for row in running)))

    def link(self, trace_id: str) -> str | None:
        return self._project_id and f"{self.api.url}/project/{self._project_id}/traces/{trace_id}"

    def _scores(self, query: Query) -> Page:
        rows, token = self._list(
            "v3/scores",
            name=self.config.score,
            fields="subject",
            fromTimestamp=query.start,
            toTimestamp=query.end,
            limit=min(query.limit, 100),
            cursor=query.token,
        )
        found = ((_trace_of(row), row.get("id"), row.get("value")) for row in rows)
        return Page(token=token, scores=scores(found))

    def _list(self, path: str, **query: object) -> tuple[list[Row], str | None]:
        if not all(self._keys):
            raise UnreachableError(f"Langfuse needs {_KEYS}")
        if not self._is_checked:
            self._check_project()
        listing = self.api.call(f"/api/public/{path}", _Listing, query=query)
        return listing.data, listing.meta.cursor if listing.meta else None

    def _check_project(self) -> None:
        """The keys choose the project, so a name can only confirm that they are the right ones."""
        try:
            own = self.api.call("/api/public/projects", _Listing).data
        except RefusedError:  # the pull itself shows whether the keys and the URL are right
            own = []
        if own and not any(
            self.config.project in (each.get("name"), each.get("id")) for each in own
        ):
            raise UnreachableError(
                f"{self.api.name}: the keys are those of the project {own[0].get('name')!r}, "
                f"not of {self.config.project!r}"
            )
        self._is_checked = True


def _trace_of(score: Row) -> object:
    subject = fields(score.get("subject"))
    return subject.get("id" if subject.get("kind") == "trace" else "trace_id")
