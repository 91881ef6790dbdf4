"""OpenAI's chat and Responses APIs on loopback. What it does depends on the newest request."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from uuid import uuid4

ANSWER = "Your order has shipped."
LOOKUP = ("lookup_order", {"order_id": "1"})
# The calls of each turn, by request. After the last, it answers.
SCRIPTS = {
    "where is my order": [[LOOKUP]],
    "look twice": [[LOOKUP, LOOKUP]],
    "check the stock": [[("check_stock", {"sku": "B2"})]],
    "use bad arguments": [[("lookup_order", {"wrong": 1})], [LOOKUP]],
    "invent a tool": [[("teleport", {})]],
    "refund me": [[("refund", {"order_id": "1"})]],
    "and the other one": [[LOOKUP]],
}
OUTAGE = "meet an outage"


def next_calls(history):
    """The calls that the script has next, or `None` for an outage."""
    newest = max(at for at, each in enumerate(history) if each.get("role") == "user")
    request = history[newest]["content"]
    if request == OUTAGE:
        return None
    answered = sum("tool_call_id" in each or "output" in each for each in history[newest:])
    for turn in SCRIPTS[request]:
        if answered <= 0:
            return [(f"call_{uuid4().hex}", tool, json.dumps(args)) for tool, args in turn]
        answered -= len(turn)
    return []


def completion(calls):
    asked = [
        {"id": call_id, "type": "function", "function": {"name": tool, "arguments": args}}
        for call_id, tool, args in calls
    ]
    message = {"role": "assistant"} | ({"tool_calls": asked} if calls else {"content": ANSWER})
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def response(calls):
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    output = [
        {"type": "function_call", "call_id": call_id, "name": tool, "arguments": args}
        for call_id, tool, args in calls
    ] or [{"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}]
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return {"object": "response", "created_at": 1, "output": output, "usage": usage}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        calls = next_calls(request.get("messages") or request["input"])
        if calls is None:
            reply = {"error": {"message": "the model is gone"}}
        else:
            reply = completion(calls) if "messages" in request else response(calls)
            reply |= {"id": uuid4().hex, "model": request["model"], "tools": request["tools"]}
        body = json.dumps(reply).encode()
        self.send_response(404 if calls is None else 200)  # a status that no client retries
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def scripted_model():
    """Yields its base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()
