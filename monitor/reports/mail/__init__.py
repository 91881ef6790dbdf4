"""What alerts, resolutions and digests say: as mail, for chat, and for programs."""

from monitor.reports.mail.alerts import alert
from monitor.reports.mail.cases import Case
from monitor.reports.mail.rendering import digest
from monitor.reports.mail.resolutions import resolution

__all__ = ["Case", "alert", "digest", "resolution"]
