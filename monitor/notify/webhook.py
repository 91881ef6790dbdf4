"""Messages as JSON for programs, signed as Standard Webhooks specifies."""

import base64
import hmac
import json
import time
from collections.abc import Sequence

import msgspec

from monitor.config.settings import Config
from monitor.model.messages import Message
from monitor.notify import http
from monitor.notify.refusal import Refusal


def is_on(config: Config) -> bool:
    return bool(config.webhook.url)


def team(config: Config) -> Sequence[str]:
    return [""]


def send(config: Config, message: Message, recipients: Sequence[str]) -> dict[str, Refusal]:
    body = _body(message)
    # The real clock, whatever `--as-of` says: a receiver takes an old timestamp for a replay.
    timestamp = str(int(time.time()))
    headers = {"webhook-id": message.id, "webhook-timestamp": timestamp}
    if config.webhook.secret:
        signed = f"{message.id}.{timestamp}.".encode() + body
        digest = hmac.digest(config.webhook.key, signed, "sha256")
        headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
    refusal = http.call("webhook.url", config.webhook.url, body, headers)
    return dict.fromkeys(recipients, refusal) if refusal else {}


def _body(message: Message) -> bytes:
    content = message.content
    envelope = {
        "id": message.id,
        "kind": content.kind,
        "createdAt": msgspec.to_builtins(message.created_at),
        "subject": content.subject,
        "text": content.text,
    }
    details = {key: value for key, value in content.data.items() if key not in envelope}
    return json.dumps(envelope | details).encode()
