"""Imported by the process that the others are forked from.

It runs the usual commands once, so that no child has to import, or compile SQL and templates.
"""

import gc
import io
import os
from contextlib import chdir, redirect_stderr, redirect_stdout
from tempfile import TemporaryDirectory

import psycopg  # noqa: F401

from monitor.jobs import cli
from tests import shortcuts
from tests.builders import write_lines
from tests.faults.scenes import TICK, native, traces

for name in [name for name in os.environ if name.startswith("DRIFTLINE_")]:
    del os.environ[name]  # set by the test that happens to be first
shortcuts.share_compiled_statements()
with (
    TemporaryDirectory() as folder,
    chdir(folder),
    redirect_stdout(io.StringIO()),
    redirect_stderr(io.StringIO()),
):
    write_lines("logs/native.jsonl", native())
    write_lines("logs/spans.jsonl", traces([1]))
    write_lines("driftline.toml", ["[[sources]]", "path = 'logs'"])
    for arguments in (["ingest"], TICK, ["status"]):
        assert cli.run(arguments) == 0
gc.freeze()  # or collecting would copy every inherited page
