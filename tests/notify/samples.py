from datetime import UTC, datetime

from monitor.model.messages import Content, Message


def message(id="m1", follows=(), **changes):
    content = {
        "kind": "alert",
        "subject": "Drift in support-agent: search_flights is failing",
        "text": "It fails in 62% of its calls.\n",
        "html": "<p>It fails in 62% of its calls.</p>\n",
        "data": {"agents": ["support-agent"]},
    }
    return Message(id, datetime(2026, 1, 5, 8, tzinfo=UTC), Content(**content | changes), follows)
