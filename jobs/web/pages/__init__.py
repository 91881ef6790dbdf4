"""The history pages. Importing a module of views adds its routes to the blueprint."""

from . import (  # noqa: F401
    actions,
    agents,
    digests,
    findings,
    fleet,
    incidents,
    jobs,
    reports,
    run_list,
    runs,
    tools,
    versions,
)
from .rendering import blueprint

__all__ = ["blueprint"]
