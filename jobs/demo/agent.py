"""The command of the demo's probe: answers one task as the simulated code reviewer now does."""

import sys
from random import Random

from msgspec import json

from monitor.text.times import EPOCH

from .simulator import probe_requests, simulate_run
from .stories import PROBED

if __name__ == "__main__":
    task = json.decode(sys.stdin.buffer.read())["task"]
    request = next((each for each in probe_requests(PROBED) if each.text == task), None)
    print(json.encode(simulate_run(PROBED, EPOCH, Random(), request)).decode())
