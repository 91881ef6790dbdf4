"""Teams, PagerDuty, Discord and a hundred more, through the Apprise library."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from monitor.errors import ConfigError
from monitor.model.messages import Content, Message
from monitor.network import in_background
from monitor.notify import channel
from monitor.notify.channel import Channel, Kinds, Probed, Refusal
from monitor.text.encoding import escape_surrogates
from monitor.text.wording import ellipsized, one_line

_NOTIFY_TYPES = {"alert": "failure", "resolved": "success"}
_MOST_ITEMS, _MOST_TEXT = 10, 300
# Where an invisible space keeps a service from seeing a mention, a tag or a link.
_GAPS = re.compile(r"(?<=[@<])(?=\S)|(?<=:)(?=//)|(?<=\])(?=\()")
_LOGGED_STATUS = re.compile(r"error=([45]\d\d)\b")


class Apprise(Channel, frozen=True):
    url: str = ""
    kinds: Kinds = ("alert", "resolved")  # it may be a pager

    @property
    def is_on(self) -> bool:
        return bool(self.url)

    @property
    def is_pager(self) -> bool:
        return self.url.strip().lower().startswith("pagerduty:")

    def problems(self) -> Iterator[str]:
        return iter(())  # only the library can read the URL, and it is slow to load

    def probe(self) -> Probed:
        return "ok", f"its URL is one for {self._client()[0].service_name} (not called)"

    def send(self, message: Message, recipients: Sequence[str]) -> dict[str, Refusal]:
        try:
            client = self._client()
        except ConfigError as error:
            return {"": Refusal(str(error), channel_down=True)}
        service, content = client[0], message.content
        name = str(service.service_name)
        if self.is_pager:  # or a resolution would page someone again
            service.action, service.dedup = "map", (*message.follows, message.id)[0]
        try:
            result = in_background(
                lambda: client.notify(
                    _body(content),
                    _inert(content.subject),
                    _NOTIFY_TYPES.get(content.kind, "info"),
                    body_format="text",
                )
            ).result(channel.URL_SECONDS)
        except TimeoutError:
            error_line = f"{name} did not answer in time; if that lasts, check the service"
            return {"": Refusal(error_line, channel_down=True)}
        if result:
            return {}
        # Apprise tells why only in its log, whose words may hold the URL.
        if status := _LOGGED_STATUS.search(" ".join(entry.message for entry in result.logs())):
            return {"": channel.refusal_for(name, int(status[1]))}
        error_line = f"Apprise could not send to {name}; `apprise -vv -b test URL` shows why"
        return {"": Refusal(error_line, channel_down=True)}

    def _client(self) -> Any:
        try:
            import apprise
        except ImportError:
            raise ConfigError(
                "this channel needs a package: pip install 'driftline[apprise]'"
            ) from None
        # Its own time limit leaves a thread behind that would keep the process from ending.
        asset = apprise.AppriseAsset(
            app_id="driftline", app_desc="driftline", async_mode=False, service_timeout=0
        )
        client = apprise.Apprise(self.url.strip(), asset=asset)
        if len(client) != 1:
            raise ConfigError("Apprise does not read this as one URL; see its docs for the service")
        return client


def _body(content: Content) -> str:
    parts = [
        "\n".join(filter(None, (_inert(item.title), _inert(item.text), item.link)))
        for item in content.items[:_MOST_ITEMS]
    ]
    parts += filter(None, [content.more_after(len(parts))])
    return "\n\n".join(parts) or _inert(content.subject)


def _inert(text: str) -> str:
    lines = map(one_line, ellipsized(escape_surrogates(text), _MOST_TEXT).split("\n"))
    return _GAPS.sub("\u200b", "\n".join(lines))
