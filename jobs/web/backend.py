"""What a request is served from."""

from dataclasses import dataclass

from flask import current_app

from monitor.config.settings import Config
from monitor.store import Store

from ..schedule.job_log import Clock


@dataclass(frozen=True)
class Backend:
    store: Store
    config: Config
    clock: Clock


def backend() -> Backend:
    found: Backend = current_app.extensions["driftline"]
    return found
