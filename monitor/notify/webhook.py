"""Messages as JSON for programs, signed as Standard Webhooks specifies."""

import base64
import hmac
import json
import time
from collections.abc import Iterator, Sequence

import msgspec

from monitor.model.messages import Message
from monitor.notify.channel import ALL_KINDS, Kinds, Probed, Refusal, UrlChannel


class Webhook(UrlChannel, frozen=True):
    secret: str = ""
    kinds: Kinds = ALL_KINDS

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if self.secret and not _key(self.secret):
            yield "webhook.secret starts with whsec_, but no base64 follows; copy it again, whole"

    def probe(self) -> Probed:
        status, words = super().probe()
        if status == "ok" and not self.secret:
            return "warning", "its messages are not signed; set webhook.secret"
        return status, words

    def send(self, message: Message, recipients: Sequence[str]) -> dict[str, Refusal]:
        body = _body(message)
        # The real clock, whatever `--as-of` says: a receiver takes an old timestamp for a replay.
        timestamp = str(int(time.time()))
        headers = {"webhook-id": message.id, "webhook-timestamp": timestamp}
        headers["Content-Type"] = "application/json"
        if self.secret:
            signed = f"{message.id}.{timestamp}.".encode() + body
            digest = hmac.digest(_key(self.secret), signed, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
        return self.call("POST", content=body, headers=headers)


def _key(secret: str) -> bytes:
    """Decode a secret, to nothing if it is broken. `whsec_` marks one in base64."""
    if not secret.startswith("whsec_"):
        return secret.encode(errors="surrogateescape")
    encoded = secret.removeprefix("whsec_").rstrip("=")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return b""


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
