"""Pulls an MLflow experiment's traces, with their assessments."""

from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct, field

from monitor.config.settings import SourceConfig
from monitor.model.spans import to_nanos
from monitor.readers.coerce import fields, items
from monitor.sources.api import Api, RefusedError, Row, from_environment
from monitor.sources.paging import Page, Query
from monitor.sources.pull import Platform, scores, times

_KEYS = "api_key (or MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and _PASSWORD)"
_TRACES_A_PAGE = 80  # their ids must fit in a request line, of 4,094 bytes under gunicorn
_DEFAULT_EXPERIMENT = "0"


class _Experiment(Struct):
    experiment_id: str


class _Lookup(Struct):
    experiment: _Experiment


class _Traces(Struct):
    traces: list[Row] = field(default_factory=list)
    next_page_token: str | None = None


class MLflow(Platform):
    format = "mlflow"

    def __init__(self, config: SourceConfig) -> None:
        url = config.url or _variable("TRACKING_URI") or "http://localhost:5000"
        token = config.api_key.strip() or _variable("TRACKING_TOKEN")
        user, password = _variable("TRACKING_USERNAME"), _variable("TRACKING_PASSWORD")
        named = config.project or _variable("EXPERIMENT_NAME") or _variable("EXPERIMENT_ID")
        self._project = named or _DEFAULT_EXPERIMENT
        headers = {"Authorization": token and f"Bearer {token}"}
        auth = (user, password) if user and not token else None
        api = Api("MLflow", url, _KEYS, [token, password], headers, auth)
        super().__init__(config, api, self._project)

    def fetch(self, query: Query) -> Page:
        start, end = (to_nanos(time) // 10**6 for time in (query.start, query.end))
        experiment = {"experiment_id": self._experiment_id}
        body = {
            "locations": [{"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": experiment}],
            "filter": f"trace.timestamp_ms >= {start} AND trace.timestamp_ms < {end}",
            "order_by": ["timestamp_ms ASC"],
            "max_results": max(1, query.limit * _TRACES_A_PAGE // 1000),
            "page_token": query.token,
        }
        found = self.api.call("/api/3.0/mlflow/traces/search", _Traces, body=body)
        infos = {str(info.get("trace_id")): info for info in found.traces}
        traces = self._with_spans(infos)
        running = (
            info.get("request_time")
            for key, info in infos.items()
            if key not in traces or info.get("state") == "IN_PROGRESS"
        )
        assessed = scores(self._assessments(infos))
        return Page(list(traces.values()), found.next_page_token, list(times(running)), assessed)

    def link(self, trace_id: str) -> str:
        page = f"{self.api.url}/#/experiments/{self._experiment_id}/traces"
        return f"{page}?selectedEvaluationId=tr-{trace_id}"

    def _with_spans(self, infos: dict[str, Row]) -> dict[str, Row]:
        """Fetch the traces by id. A batch gives only those that are whole and in the database."""
        batched = [key for key, info in infos.items() if not _is_in_a_file(info)]
        path, traces = "/api/3.0/mlflow/traces/batchGet", {}
        for trace in (
            self.api.call(path, _Traces, query={"trace_ids": batched}).traces if batched else ()
        ):
            traces[str(fields(trace.get("trace_info")).get("trace_id"))] = trace
        for key, info in infos.items():
            is_missing = key not in traces and info.get("state") != "IN_PROGRESS"
            if is_missing and (spans := self._spans_in_file(key)):
                traces[key] = {"trace_info": info, "spans": spans}
        return traces

    def _spans_in_file(self, trace_id: str) -> object:
        """Fetch a trace's spans from the artifact store. `None` until they are uploaded."""
        path = "/ajax-api/2.0/mlflow/get-trace-artifact"
        try:
            return self.api.call(path, Row, query={"request_id": trace_id}).get("spans")
        except RefusedError as error:
            if error.status in (400, 404):
                return None
            raise

    def _assessments(self, infos: dict[str, Row]) -> Iterator[tuple[str, object, object]]:
        for key, info in infos.items():
            for each in map(fields, items(info.get("assessments"))):
                if each.get("assessment_name") == self.config.score and each.get("valid", True):
                    # One that overrides another takes its place.
                    own = each.get("overrides") or each.get("assessment_id")
                    yield key.removeprefix("tr-"), own, fields(each.get("feedback")).get("value")

    @cached_property
    def _experiment_id(self) -> str:
        by_id = self._project.isdecimal()
        path, key = ("get", "experiment_id") if by_id else ("get-by-name", "experiment_name")
        missing = f"check the URL, and that it has an experiment {self._project!r}"
        path, query = f"/api/2.0/mlflow/experiments/{path}", {key: self._project}
        return self.api.call(path, _Lookup, query=query, missing=missing).experiment.experiment_id


def _is_in_a_file(info: Row) -> bool:
    tags = info.get("tags")
    return type(tags) is dict and tags.get("mlflow.trace.spansLocation") == "ARTIFACT_REPO"


def _variable(name: str) -> str:
    return from_environment(f"MLFLOW_{name}")
