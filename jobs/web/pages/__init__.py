"""The history pages. Importing a module of views adds its routes to the blueprint."""

from . import actions, agents, digests, findings, fleet, incidents, jobs, reports, runs  # noqa: F401
from .rendering import blueprint

__all__ = ["blueprint"]
