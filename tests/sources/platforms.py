"""A server on loopback that answers as the four platforms document: paging, limits and errors."""

import json
import re
import threading
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit
from uuid import UUID

KINDS = ["langfuse", "langsmith", "phoenix", "mlflow"]
KEY, PROJECT_ID, TENANT = "s3cr3t-k3y", str(UUID(int=7)), str(UUID(int=8))
SECOND = timedelta(seconds=1)
_AUTHORISED = {KEY, f"Bearer {KEY}", f"Basic {b64encode(f'pk:{KEY}'.encode()).decode()}"}


class RefusalError(Exception):
    pass


def require(condition, status=400):
    if not condition:
        raise RefusalError(status)


def ago(**length):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(**length)


@dataclass
class Span:
    trace: int
    number: int  # 1 is the root
    name: str
    start: datetime
    is_finished: bool = True
    fails: bool = False

    @property
    def id(self):
        return self.trace * 100 + self.number

    @property
    def root(self):
        return None if self.number == 1 else self.trace * 100 + 1

    @property
    def end(self):
        return (self.start + SECOND).isoformat() if self.is_finished else None


class Platform:
    """Answers each request with the next of `faults` first: a status, or one with headers.

    Pages hold at most `page_size` rows, and with `has_empty_pages` every other one holds none.
    """

    def __init__(self, kind):
        self.kind, self.spans, self.scores = kind, [], {}
        self.requests, self.faults, self.rows_sent = [], [], 0
        self.page_size, self.has_empty_pages, self.sorts = 1000, False, True
        self.sessions = "/sessions"
        self.on_request = lambda: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.platform = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, trace, start, tools=("search", "book")):
        """Add a run of the agent `support`, whose root comes last, as it ends last."""
        spans = [Span(trace, n, tool, start + n * SECOND) for n, tool in enumerate(tools, 2)]
        self.spans += (made := [*spans, Span(trace, 1, "support", start)])
        return made

    def answer(self, path, query, body):
        routes = {
            ("langfuse", "/api/public/v2/observations"): self._observations,
            ("langfuse", "/api/public/v3/scores"): self._langfuse_scores,
            ("langfuse", "/api/public/projects"): lambda _: {
                "data": [{"id": "p1", "name": "shop"}]
            },
            ("langsmith", self.sessions): self._sessions,
            ("langsmith", "/api/v2/runs/query"): self._runs,
            ("phoenix", "/v1/projects/shop/spans"): self._phoenix_spans,
            ("phoenix", "/v1/projects/shop/span_annotations"): self._annotations,
            ("phoenix", "/v1/projects/shop/trace_annotations"): lambda _: {"data": []},
            ("mlflow", "/api/2.0/mlflow/experiments/get-by-name"): self._experiment,
            ("mlflow", "/api/3.0/mlflow/traces/search"): self._search,
            ("mlflow", "/api/3.0/mlflow/traces/batchGet"): self._batch,
        }
        require((self.kind, path) in routes, 404)
        given = {key: each if key.endswith("_ids") else each[0] for key, each in query.items()}
        return routes[self.kind, path](given | body)

    def _page(self, rows, token, limit, most):
        require(1 <= int(limit) <= most)
        require(not token or re.fullmatch(r"\d+[ab]", token))
        at = int(token[:-1]) if token else 0
        if self.has_empty_pages and rows and not (token or "").endswith("b"):
            return [], f"{at}b"
        page = rows[at : at + min(int(limit), self.page_size)]
        self.rows_sent += len(page)
        return page, f"{at + len(page)}a" if at + len(page) < len(rows) else None

    def _newest_first(self, start, end):
        start, end = datetime.fromisoformat(start), datetime.fromisoformat(end)
        within = (span for span in self.spans if start <= span.start < end)
        return sorted(within, key=lambda span: span.start, reverse=True)

    def _observations(self, asked):
        def row(span):
            core = {"id": f"{span.id:016x}", "traceId": f"{span.trace:032x}", "projectId": "p1"}
            core |= {"startTime": span.start.isoformat(), "endTime": span.end, "name": span.name}
            core |= {"parentObservationId": span.root and f"{span.root:016x}"}
            core |= {"type": "TOOL" if span.root else "AGENT"}
            core |= {"level": "ERROR" if span.fails else "DEFAULT"}
            return core | (
                {"input": f"task {span.trace}"} if "io" in asked["fields"].split(",") else {}
            )

        spans = self._newest_first(asked["fromStartTime"], asked["toStartTime"])
        page, token = self._page(spans, asked.get("cursor"), asked.get("limit", 50), 1000)
        return {"data": list(map(row, page)), "meta": {"cursor": token} if token else {}}

    def _langfuse_scores(self, asked):
        start, end = (datetime.fromisoformat(asked[f"{x}Timestamp"]) for x in ("from", "to"))
        rows = [
            {"id": f"s{trace}", "value": value, "subject": {"kind": "trace", "id": f"{trace:032x}"}}
            for trace, value in self.scores.items()
            if asked["name"] == "quality" and start <= ago(minutes=1) < end
        ]
        page, token = self._page(rows, asked.get("cursor"), asked["limit"], 100)
        return {"data": page, "meta": {"cursor": token}}

    def _sessions(self, asked):
        return [{"id": PROJECT_ID, "tenant_id": TENANT}] if asked["name"] == "shop" else []

    def _runs(self, asked):
        def row(span):
            root = str(UUID(int=span.trace * 100 + 1))
            score = None if span.root else self.scores.get(span.trace)
            whole = {
                "name": span.name,
                "run_type": "TOOL" if span.root else "CHAIN",
                "status": "ERROR" if span.fails else "SUCCESS" if span.end else "PENDING",
                "start_time": span.start.isoformat(),
                "end_time": span.end,
                "trace_id": root,
                "parent_run_ids": [root] if span.root else [],
                "inputs": {"input": f"task {span.trace}"},
                "feedback_stats": {} if score is None else {"quality": {"n": 1, "avg": score}},
            }
            selected = {key: each for key, each in whole.items() if key.upper() in asked["selects"]}
            return {"id": str(UUID(int=span.id)), **selected}

        start, end = asked["min_start_time"], asked["max_start_time"]
        require(asked["project_ids"] == [PROJECT_ID], 404)
        require((datetime.fromisoformat(end) - datetime.fromisoformat(start)).days <= 401)
        spans = self._newest_first(start, end)
        page, token = self._page(spans, asked.get("cursor"), asked.get("page_size", 100), 1000)
        return {"items": list(map(row, page)), "next_cursor": token}

    def _phoenix_spans(self, asked):
        def row(number, span):
            return {
                "id": b64encode(f"Span:{number}".encode()).decode(),
                "name": span.name,
                "context": {"trace_id": f"{span.trace:032x}", "span_id": f"{span.id:016x}"},
                "span_kind": "TOOL" if span.root else "AGENT",
                "parent_id": span.root and f"{span.root:016x}",
                "start_time": span.start.isoformat(),
                "end_time": span.end,
                "status_code": "ERROR" if span.fails else "OK",
                "attributes": {"input.value": f"task {span.trace}"},
            }

        within = self._newest_first(asked["start_time"], asked.get("end_time", "2999-01-01T00:00Z"))
        sign = 1 if asked.get("order") == "asc" and self.sorts else -1
        numbered = [each for each in enumerate(self.spans, 1) if each[1] in within][::sign]
        if "cursor" in asked:
            first = int(b64decode(asked["cursor"]).removeprefix(b"Span:"))
            numbered = [each for each in numbered if sign * each[0] >= sign * first]
        require(1 <= int(asked["limit"]) <= 1000, 422)
        rows, size = [row(*each) for each in numbered], min(int(asked["limit"]), self.page_size)
        self.rows_sent += len(rows[:size])
        return {"data": rows[:size], "next_cursor": rows[size]["id"] if rows[size:] else None}

    def _annotations(self, asked):
        rows = [
            {"id": f"a{trace}", "span_id": root, "result": {"score": value}}
            for trace, value in self.scores.items()
            if (root := f"{trace * 100 + 1:016x}") in asked["span_ids"]
            and asked["include_annotation_names"] == "quality"
        ]
        page, token = self._page(rows, asked.get("cursor"), asked["limit"], 10_000)
        return {"data": page, "next_cursor": token}

    def _experiment(self, asked):
        require(asked["experiment_name"] == "shop", 404)
        return {"experiment": {"experiment_id": "1"}}

    def _info(self, root):
        own = [span for span in self.spans if span.trace == root.trace]
        feedback = {"value": self.scores.get(root.trace)}
        return {
            "trace_id": f"tr-{root.trace:032x}",
            "trace_location": {"mlflow_experiment": {"experiment_id": "1"}},
            "request_time": root.start.isoformat(),
            "state": "OK" if all(span.end for span in own) else "IN_PROGRESS",
            "assessments": [
                {"assessment_id": "a", "assessment_name": "quality", "feedback": feedback}
            ],
        }

    def _search(self, asked):
        start, end = map(int, re.findall(r"\d+", asked["filter"]))
        roots = [s for s in self.spans if not s.root and start <= s.start.timestamp() * 1000 < end]
        roots.sort(key=lambda span: span.start)
        page, token = self._page(roots, asked.get("page_token"), asked["max_results"], 500)
        whole = {"traces": list(map(self._info, page)), "next_page_token": token}
        return {key: value for key, value in whole.items() if value}

    def _batch(self, asked):
        def encoded(number, size):
            return number and b64encode(number.to_bytes(size)).decode()

        def row(span):
            said = {
                "spanType": "TOOL" if span.root else "AGENT",
                "spanInputs": f"task {span.trace}",
            }
            return {
                "trace_id": encoded(span.trace, 16),
                "span_id": encoded(span.id, 8),
                "parent_span_id": encoded(span.root, 8),
                "name": span.name,
                "start_time_unix_nano": int(span.start.timestamp()) * 10**9,
                "end_time_unix_nano": int(span.start.timestamp() + 1) * 10**9,
                "attributes": [
                    {"key": f"mlflow.{k}", "value": {"string_value": v}} for k, v in said.items()
                ],
                "status": {"code": "STATUS_CODE_ERROR" if span.fails else "STATUS_CODE_OK"},
            }

        traces = [
            {"trace_info": info, "spans": [row(s) for s in self.spans if s.trace == root.trace]}
            for root in self.spans
            if not root.root
            and (info := self._info(root))["trace_id"] in asked["trace_ids"]
            and info["state"] == "OK"
        ]
        return {"traces": traces}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        platform, url = self.server.platform, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        platform.requests.append((url.path, self.headers))
        platform.on_request()
        key = self.headers.get("X-API-Key") or self.headers.get("Authorization")
        try:
            if fault := platform.faults and platform.faults.pop(0):
                raise RefusalError(*fault if isinstance(fault, tuple) else [fault])
            require(key in _AUTHORISED, 401)
            self._send(200, {}, platform.answer(url.path, parse_qs(url.query), body))
        except RefusalError as refusal:
            status, headers = (*refusal.args, {})[:2]
            self._send(status, headers, {"message": f"refused the key {KEY}"})

    do_POST = do_GET

    def _send(self, status, headers, value):
        with suppress(ConnectionError):
            self.send_response(status)
            for name, each in headers.items():
                self.send_header(name, each)
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass
