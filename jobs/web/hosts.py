"""The names under which the server may be reached."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from monitor.config.settings import Config


def is_ours(host: str, config: Config) -> bool:
    """Any other name may be an attacker's, pointed at this machine by DNS rebinding."""
    name, bound = _name(host), _name(config.serve.host)
    address, bound_address = _address(name), _address(bound)
    if address and (address.is_loopback or (bound_address and bound_address.is_unspecified)):
        return True
    listed = map(_name, (config.base_url, *config.serve.allowed_hosts))
    return bool(name) and name in ("localhost", bound, *listed)


def _name(host: str) -> str:
    """Of `host`, `host:port` or a URL, as a browser writes it. Empty if it is none of these."""
    with suppress(ValueError):
        name = host if _address(host) else urlsplit(host if "://" in host else f"//{host}").hostname
        return str(_address(name or "") or (name or "").rstrip(".").encode("idna").decode())
    return ""


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None
