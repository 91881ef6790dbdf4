"""Why a message did not arrive."""

import socket
import ssl

from monitor.model.records import Value


class Refusal(Value, frozen=True):
    error: str  # one line with cause and cure, and no secret
    channel_down: bool = False  # so other messages need not try it now


def network_cause(error: BaseException) -> str:
    """In words of our own or the system's: an exception's text may quote a URL or the server."""
    if timed_out(error):
        return "it did not answer in time"
    match error:
        case ssl.SSLCertVerificationError():
            # After a comma, the text names the host.
            return f"its certificate is not trusted ({error.verify_message.partition(',')[0]})"
        case ssl.SSLError():
            return "TLS could not be set up"
        case socket.gaierror():
            return "its name was not found"
        case OSError(strerror=str(cause)):
            return cause.lower()
    return "it hung up, or speaks another protocol"


def timed_out(error: BaseException) -> bool:
    # smtplib reports a time-out as a disconnection.
    return isinstance(error, TimeoutError) or isinstance(error.__context__, TimeoutError)
