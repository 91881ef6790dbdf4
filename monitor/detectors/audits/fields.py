"""Says where and how a schema is broken, the way a person would."""

import msgspec

from monitor.detectors.schema_subset import SchemaViolation
from monitor.text.wording import clip, quoted

_STEPS = {"items": "[]", "additionalProperties": ".*"}


def field_of(tool: str, violation: SchemaViolation) -> str:
    """`properties.legs.items.required.date` of `book` is `book.legs[].date`."""
    name = tool
    steps = iter(violation.path.split(".") if violation.path else ())
    for step in steps:
        is_key_next = step in ("properties", "required")
        name += f".{next(steps, '')}" if is_key_next else _STEPS.get(step, f".{step}")
    return name


def describe(violation: SchemaViolation, old: str, new: str) -> str:
    """The checker's message, with the subset called `old` and the superset `new`."""
    text = violation.message.rstrip(".")
    for word, name in (("subset", old), ("superset", new)):
        text = text.replace(f"The {word}", name).replace(f"the {word}", name)
    if violation.has_counter_example:
        text += f", as in {quoted(msgspec.json.encode(violation.counter_example).decode())}"
    return clip(text, 400)
