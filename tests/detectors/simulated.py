"""Simulated agents, whose runs vary as real ones do: by task, and by luck."""

import json
from itertools import count
from random import Random

from monitor import parse_experiment
from monitor.model.summarise import summarised
from tests.builders import day, run, trace


class Agent:
    def __init__(self, seed, tools=8):
        self.random = Random(seed)
        self.tools = [f"tool{i}" for i in range(tools)]
        self.failure = {tool: self.random.uniform(0, 0.1) for tool in self.tools}
        self._seed = seed
        self._tasks = count()

    def path(self, task, task_type=None):
        """A task has a plan of its own, which each run follows loosely."""
        planner = Random(f"{self._seed}/{task}")
        tools = Random(task_type).sample(self.tools, 3) if task_type else self.tools
        weights = [1 / (1 + i) for i in range(len(tools))]
        plan = planner.choices(tools, weights, k=planner.randint(1, 6))
        if self.random.random() < 0.3:
            plan.insert(self.random.randint(0, len(plan)), self.random.choice(tools))
        return [tool + "!" * (self.random.random() < self.failure[tool]) for tool in plan]

    def runs(self, number, start=0, *, tasks=None, types=None, change=None, **fields):
        """A week of runs. Without `tasks`, each is on a new task that is not logged."""
        made = []
        for i in range(number):
            task = tasks[i % len(tasks)] if tasks else None
            task_type = self.random.choice(types) if types else None
            steps = self.path(task or next(self._tasks), task_type)
            steps = change(steps, self.random) if change else steps
            on, trajectory = start + 7 * i / number, trace(" ".join(steps))
            made.append(run(on, trajectory=trajectory, task=task, task_type=task_type, **fields))
        return made


def failing(tool, share=0.8):
    return lambda steps, random: [
        f"{tool}!" if step == tool and random.random() < share else step for step in steps
    ]


def adding(tool, share):
    return lambda steps, random: [tool, *steps] if random.random() < share else steps


def grinding(steps, random):
    return steps + steps[-1:] * 4 if random.random() < 0.5 else steps


TOPICS = {
    "refund": ("Please refund my order of the {}", "verify lookup refund"),
    "track": ("Where is the parcel with my {} now", "lookup track"),
    "advice": ("Which {} would you recommend for a beginner", "search search read"),
    "invoice": ("Send accounting a copy of last quarter's bill, item {}", "billing export mail"),
}
THINGS = ["lamp", "kettle", "bicycle", "tent", "printer", "guitar", "helmet", "mirror", "blender"]


def shop(number, start=0, topics=("refund", "track", "advice"), *, change=None, **fields):
    """A week of a shop's agent, with content. `change(record, random)` edits a native record."""
    random = Random(f"{number} {start} {topics}")
    made = []
    for i in range(number):
        request, path = TOPICS[random.choice(topics)]
        thing, tools = random.choice(THINGS), path.split()[: random.randint(2, 3)]
        calls = [
            {
                "tool": tool,
                "outcome": "success",
                "args": {"query": random.choice(THINGS), "limit": random.randint(1, 50)},
                "resultSummary": json.dumps({"rows": random.sample(THINGS, random.randint(2, 4))}),
            }
            for tool in tools
        ]
        usage = {"inputTokens": random.randint(950, 1050), "outputTokens": random.randint(90, 110)}
        record = {
            "id": f"{start}-{i}",
            "agentName": "bot",
            "promptVersion": "v1",
            "startedAt": day(start + 7 * (i + 0.5) / number).isoformat(),
            "task": f"{request.format(thing)}, ticket {random.getrandbits(30)}",
            "output": f"I have checked the {thing} for you, and it is all in order.",
            "trajectory": {"turnCount": len(calls) + 1, "toolCalls": calls, "tokenUsage": usage},
            **fields,
        }
        if change:
            change(record, random)
        made.append(summarised(parse_experiment(record)))
    return made


def in_calls(edit, tool=None):
    """A change for `shop` that replaces keys of each call, or of one tool's, by `edit(call)`."""

    def change(record, random):
        for call in record["trajectory"]["toolCalls"]:
            if tool in (None, call["tool"]):
                call.update(edit(call))

    return change


def bullets(share):
    def change(record, random):
        if random.random() < share:
            record["output"] += "\n- checked\n- confirmed"

    return change
