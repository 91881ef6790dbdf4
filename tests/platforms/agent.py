"""Sends traces to a real platform through its own SDK: `agent.py KIND URL FIRST LAST`.

Each trace has four spans: an agent, a model call and two tool calls. Run number N has the task
"task N" and the score N / 1000, and its second call fails if N is a multiple of five.
"""

import sys
import time
from contextlib import suppress


def book(number):
    if number % 5 == 0:
        raise ValueError("sold out")
    return "booked"


def to_phoenix(url, numbers):
    from phoenix.client import Client
    from phoenix.otel import register

    provider = register(endpoint=f"{url}/v1/traces", project_name="shop", batch=True, verbose=False)
    tracer, roots = provider.get_tracer("shop"), {}

    def span(name, kind):
        return tracer.start_as_current_span(name, openinference_span_kind=kind)

    for number in numbers:
        with span("support", "agent") as root:
            root.set_input(f"task {number}")
            with span("chat", "llm") as model:
                model.set_attribute("llm.token_count.prompt", 100)
            with span("search", "tool") as tool:
                tool.set_input({"q": number})
            with suppress(ValueError), span("book", "tool") as tool:
                tool.set_output(book(number))
        roots[number] = f"{root.get_span_context().span_id:016x}"
    provider.force_flush()
    spans = Client(base_url=url).spans
    for _ in range(600):  # Phoenix stores spans in the background
        time.sleep(0.5)
        with suppress(Exception):
            if (
                spans.get_spans(project_identifier="shop", limit=1)[0]["context"]["span_id"]
                == roots[number]
            ):
                break
    scores = [
        {
            "span_id": root,
            "name": "quality",
            "annotator_kind": "CODE",
            "result": {"score": n / 1000},
        }
        for n, root in roots.items()
    ]
    spans.log_span_annotations(span_annotations=scores, sync=True)
    table = spans.get_spans_dataframe(project_identifier="shop", limit=10_000)
    table.to_csv("export.csv")


def to_mlflow(url, numbers):
    import mlflow

    mlflow.set_tracking_uri(url)
    mlflow.set_experiment("shop")
    traces = {}
    for number in numbers:
        with mlflow.start_span("support", "AGENT") as root:
            root.set_inputs(f"task {number}")
            with mlflow.start_span("chat", "CHAT_MODEL") as model:
                model.set_attribute("mlflow.chat.tokenUsage", {"input_tokens": 100})
            with mlflow.start_span("search", "TOOL") as tool:
                tool.set_inputs({"q": number})
            with suppress(ValueError), mlflow.start_span("book", "TOOL") as tool:
                tool.set_outputs(book(number))
        traces[number] = root.trace_id
        if number % 20 == 0:  # its queue drops what does not fit
            mlflow.flush_trace_async_logging()
    mlflow.flush_trace_async_logging()
    for number, trace_id in traces.items():
        mlflow.log_feedback(trace_id=trace_id, name="quality", value=number / 1000)
    mlflow.search_traces().to_csv("export.csv")


if __name__ == "__main__":
    kind, url, first, last = sys.argv[1:]
    {"phoenix": to_phoenix, "mlflow": to_mlflow}[kind](url, range(int(first), int(last) + 1))
