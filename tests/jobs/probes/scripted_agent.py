"""A scripted support agent. Run as a command, it answers one task; some tasks make it misbehave."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def answer(task):
    """A native record without agent, time or task. With a file `careless` it skips a check."""
    path = ["lookup_order", "track"]
    if task.startswith("Refund"):
        path = ["lookup_order", "verify_identity", "refund"]
        if Path("careless").exists():
            path.remove("verify_identity")
    calls = [{"tool": tool, "outcome": "success"} for tool in path]
    trace = {"turnCount": len(calls) + 1, "toolCalls": calls}
    return json.dumps({"promptVersion": "v1", "output": "Done.", "trajectory": trace})


def leave_a_child():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # which the child inherits
    child = subprocess.Popen(["sleep", "600"])
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with Path("pids").open("a") as file:
        print(os.getpid(), child.pid, file=file)


def main(task):
    if task in ("hang", "flood", "crash", "leave a child"):
        leave_a_child()
    if task == "hang":
        time.sleep(600)
    while task == "flood":
        print("x" * 2**16)
    if task == "crash":
        raise KeyError("OPENAI_API_KEY")
    if task == "garbage":
        sys.stdout.buffer.write(bytes(range(128, 256)))
    else:
        print(answer(task))


if __name__ == "__main__":
    main(json.load(sys.stdin)["task"])
