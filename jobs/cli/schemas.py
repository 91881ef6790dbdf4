"""The command that compares two JSON Schemas."""

from pathlib import Path
from typing import Annotated, Any

import typer

from monitor.errors import InputError

from .output import print_json, say
from .session import AsJson
from .tables import print_table

commands = typer.Typer(name="schema", help="Compare JSON Schemas.")


@commands.command()
def check(
    superset: Annotated[
        Path, typer.Argument(metavar="SUPERSET", help="Such as a tool's new input schema.")
    ],
    subset: Annotated[Path, typer.Argument(metavar="SUBSET", help="Such as its old one.")],
    strict: Annotated[
        bool,
        typer.Option(
            "--strict", help="Test true inclusion: an undeclared property may have any value."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Exit with 1 unless SUPERSET accepts every value that SUBSET accepts."""
    from monitor.detectors.schema_subset import is_schema_subset

    result = is_schema_subset(_read_schema(superset), _read_schema(subset), strict=strict)
    if as_json:
        print_json(result)
    elif result.compatible:
        say(f"Compatible: {superset} accepts all that {subset} does.")
    else:
        from monitor.detectors.audits.fields import describe

        print_table(
            ("path", "reason", "what is wrong"),
            (
                (each.path or "(root)", each.reason, describe(each, subset.name, superset.name))
                for each in result.violations
            ),
        )
    raise typer.Exit(0 if result.compatible else 1)


def _read_schema(path: Path) -> Any:
    from monitor.readers.compression import opened
    from monitor.readers.documents import Document, documents

    try:
        with path.open("rb") as stream:
            found = list(documents(opened(stream)[1], str(path)))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    for each in found:
        if not isinstance(each, Document):
            raise InputError(f"{path}:{each.line}: {each.cause}")
    match found:
        case [Document(value=schema, array=None)]:
            return schema
    raise InputError(f"{path} must hold one JSON object, the schema")
