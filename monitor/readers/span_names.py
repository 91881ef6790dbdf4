"""The names in an OpenTelemetry span: of its kind, agent, version, model, tool and environment.

Most spans repeat those of an earlier one, so they are worked out once.
"""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from monitor.model.spans import UNNAMED, Claim, Kind, Rank, Span, strongest
from monitor.readers import naming
from monitor.readers.coerce import Fields, first, name, word
from monitor.readers.context import Context, emitter
from monitor.readers.naming import claim
from monitor.readers.raw_spans import RawSpan
from monitor.readers.span_kinds import SIGNS, declared_kind

_ENVIRONMENT = ("deployment.environment.name", "deployment.environment", "langfuse.environment")
_DECLARED_KINDS = ("openinference.span.kind", "langfuse.observation.type", "mlflow.spanType")
_OWN_VERSION = (
    *("gen_ai.agent.version", "agent.version", "prompt_version", "prompt.version"),
    *("metadata.prompt_version", "langsmith.metadata.prompt_version"),
    "traceloop.association.properties.prompt_version",
)
_EXACT_VERSION = (
    "gen_ai.prompt.version",
    "llm.prompt_template.version",
    "traceloop.prompt.version",
)
_MODEL = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
_TOOL = ("gen_ai.tool.name", "tool.name", "traceloop.entity.name")
_PROMPT = ("gen_ai.prompt.name", "traceloop.prompt.key")
_AGENT = (
    *("gen_ai.agent.name", "agent.name", "langfuse.trace.name"),
    *("traceloop.span.kind", "traceloop.workflow.name"),
)
# The functions below are shown these attributes alone.
_OF_SPAN = frozenset(
    SIGNS
    + _ENVIRONMENT
    + _DECLARED_KINDS
    + _OWN_VERSION
    + _EXACT_VERSION
    + _MODEL
    + _TOOL
    + _PROMPT
    + _AGENT
)
_OF_RESOURCE = ("service.name", "service.version", *_ENVIRONMENT)


class Names(Struct, frozen=True, gc=False):
    span: Span  # with its kind and the best of these names, and nothing of its own yet
    is_declared: bool  # its kind
    tool: str
    agent: Claim | None
    service: Claim | None
    version: Claim | None
    service_version: Claim | None


class Resource(Struct, frozen=True, eq=False):
    """The names that all spans of one resource share, and the user's."""

    attributes: Fields
    given_agent: Claim | None
    given_version: Claim | None


def resource_in(attributes: Fields, context: Context) -> Resource:
    said = context.given_agent, context.given_version, *map(attributes.get, _OF_RESOURCE)
    try:
        return _resource(*said)
    except TypeError:  # a list or an object, which cannot be looked up
        return _resource.__wrapped__(*said)


@lru_cache(maxsize=1024)
def _resource(agent: Claim | None, version: Claim | None, *values: Any) -> Resource:
    return Resource(dict(zip(_OF_RESOURCE, values, strict=True)), agent, version)


def names_in(raw: RawSpan, resource: Resource, undeclared: Kind) -> Names:
    """`undeclared` is the kind of a span that does not state its own."""
    said: list[Any] = [resource, undeclared, raw.name, raw.scope, raw.parent_id is None]
    for key, value in raw.attributes.items():
        if key in _OF_SPAN:
            said += key, value
    try:
        return _names(*said)
    except TypeError:
        return _names.__wrapped__(*said)


@lru_cache(maxsize=4096)
def _names(
    shared: Resource, undeclared: Kind, span_name: Any, scope: Any, is_root: bool, *own: Any
) -> Names:
    attributes, resource = dict(zip(own[::2], own[1::2], strict=True)), shared.attributes
    kind = (declared := declared_kind(attributes)) or undeclared
    agent, version = _agent(attributes, span_name, kind), _version(attributes)
    service = _service(attributes, resource, span_name if is_root else None)
    is_work = kind in ("agent", "model")
    service_version = environment = None
    if is_work or (is_root and kind == "plain"):
        service_version = claim(resource["service.version"], Rank.HINT)
        environment = name(first(attributes, *_ENVIRONMENT) or first(resource, *_ENVIRONMENT))
    span = Span(
        trace_id="",
        span_id="",
        kind=kind,
        agent=naming.best_agent(shared.given_agent, agent, service),
        version=strongest(version, service_version, shared.given_version),
        model=name(first(attributes, *_MODEL)) if is_work else None,
        environment=environment,
        emitter=emitter(span_name, scope),
        is_helper=kind == "model" and naming.is_helper(first(attributes, *_PROMPT) or span_name),
    )
    tool = tool_name(attributes, span_name)
    return Names(span, bool(declared), tool, agent, service, version, service_version)


def tool_name(attributes: Fields, span_name: Any) -> str:
    if found := name(first(attributes, *_TOOL)):
        return found
    label = (name(span_name) or "").removeprefix("execute_tool ").removeprefix("running tool: ")
    return label.rpartition("tools/call ")[2].removesuffix(".tool") or UNNAMED


def _agent(attributes: Fields, span_name: Any, kind: Kind) -> Claim | None:
    get = attributes.get
    if found := claim(get("gen_ai.agent.name") or get("agent.name"), Rank.LOGGED):
        return found
    if kind == "agent":
        if word(get("traceloop.span.kind")) == "agent" and get("traceloop.entity.name"):
            return claim(get("traceloop.entity.name"), Rank.LOGGED)
        label = get("traceloop.entity.name") or get("traceloop.workflow.name") or span_name
        label = (name(label) or "").removeprefix("invoke_agent").removeprefix("invoke_workflow")
        return claim(label, Rank.GUESS)
    return claim(get("langfuse.trace.name"), Rank.GUESS)


def _service(attributes: Fields, resource: Fields, root_name: Any) -> Claim | None:
    service = resource.get("service.name")
    if service and not word(service).startswith("unknown_service"):
        return claim(service, Rank.HINT)
    # The names of other roots hold a model, a tool or a URL, and so vary from run to run.
    declared = first(attributes, *_DECLARED_KINDS)
    return claim(root_name, Rank.HINT) if word(declared) in ("chain", "span") else None


def _version(attributes: Fields) -> Claim | None:
    exact = next(filter(None, map(attributes.get, _EXACT_VERSION)), None)
    return claim(exact, Rank.EXACT) or claim(first(attributes, *_OWN_VERSION), Rank.LOGGED)
