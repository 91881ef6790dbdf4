"""Keeps the shape of each value that is not stored whole.

The shape of any other value is made when its run is loaded, which gives the same result and keeps
ingest quick.
"""

from msgspec.structs import replace

from monitor.model.records import Experiment, ToolCall
from monitor.model.summarise import answer_shape, request_shape, shape_of
from monitor.privacy.redact import PrivacyConfig, is_whole, kept_call, kept_run


def stored_run(whole: Experiment, privacy: PrivacyConfig) -> Experiment:
    """Cut and mask a run, and add the shapes of what that loses."""
    run = kept_run(whole, privacy)
    if run is whole:
        return run
    if whole.task and run.task != whole.task:
        run = replace(run, request_shape=request_shape(whole.task))
    if whole.output not in (None, run.output) and (is_whole(whole.output) or not run.output_shape):
        run = replace(run, output_shape=answer_shape(whole.output or ""))
    if whole.trajectory and run.trajectory and run.trajectory is not whole.trajectory:
        calls = map(_with_shape, whole.trajectory.tool_calls, run.trajectory.tool_calls)
        run = replace(run, trajectory=replace(run.trajectory, tool_calls=tuple(calls)))
    return run


def stored_call(whole: ToolCall, privacy: PrivacyConfig) -> ToolCall:
    return _with_shape(whole, kept_call(whole, privacy))


def _with_shape(whole: ToolCall, kept: ToolCall) -> ToolCall:
    if kept is whole:
        return kept
    args = None if kept.args == whole.args else whole.args
    result = None if kept.result_summary == whole.result_summary else whole.result_summary
    return replace(kept, shape=shape_of(replace(whole, args=args, result_summary=result)))
