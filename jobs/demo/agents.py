"""The agents of the simulated fleet, as they work before anything happens to them."""

from . import tools
from .simulator import Agent, Task, ToolUse

SUPPORT = Agent(
    name="support-desk",
    model="gpt-4.1",
    runs_a_week=110,
    off_hours=0.25,
    quality=0.86,
    subjects=("password reset", "double charge", "data export", "single sign-on", "seat limits"),
    tasks=(
        Task(
            "how-to",
            5,
            "Answer ticket T-{ref} about {subject}",
            (
                ToolUse(tools.GET_TICKET),
                ToolUse(tools.SEARCH_HELP_CENTER, chance=0.9, again=0.3),
                ToolUse(tools.GET_ACCOUNT, chance=0.25),
                ToolUse(tools.SEND_REPLY),
            ),
        ),
        Task(
            "refund",
            3,
            "Decide the refund asked for in ticket T-{ref}",
            (
                ToolUse(tools.GET_TICKET),
                ToolUse(tools.GET_ACCOUNT),
                ToolUse(tools.SEARCH_HELP_CENTER, chance=0.3),
                ToolUse(tools.ISSUE_REFUND, chance=0.7),
                ToolUse(tools.SEND_REPLY),
            ),
        ),
        Task(
            "bug-report",
            2,
            "Triage ticket T-{ref}: trouble with {subject}",
            (
                ToolUse(tools.GET_TICKET),
                ToolUse(tools.GET_ACCOUNT, chance=0.6),
                ToolUse(tools.SEARCH_HELP_CENTER, chance=0.8, again=0.45),
                ToolUse(tools.ESCALATE, chance=0.65),
                ToolUse(tools.SEND_REPLY),
            ),
        ),
    ),
)

RESEARCH = Agent(
    name="research-assistant",
    model="claude-sonnet-4-5",
    runs_a_week=60,
    quality=0.82,
    subjects=("heat pump subsidies", "battery recycling", "freight rates", "chip exports"),
    tasks=(
        Task(
            "briefing",
            3,
            "Write briefing {ref} on {subject}",
            (
                ToolUse(tools.RECALL_MEMORY, chance=0.9, again=0.2),
                ToolUse(tools.WEB_SEARCH, again=0.5),
                ToolUse(tools.FETCH_PAGE, chance=0.95, again=0.55),
                ToolUse(tools.SAVE_MEMORY, chance=0.7),
            ),
        ),
        Task(
            "fact-check",
            2,
            "Check claim {ref} about {subject}",
            (
                ToolUse(tools.RECALL_MEMORY, chance=0.5),
                ToolUse(tools.WEB_SEARCH, again=0.25),
                ToolUse(tools.FETCH_PAGE, chance=0.8, again=0.3),
            ),
        ),
        Task(
            "follow-up",
            1,
            "Answer question {ref} on our earlier work on {subject}",
            (
                ToolUse(tools.RECALL_MEMORY, chance=0.9, again=0.35),
                ToolUse(tools.WEB_SEARCH, chance=0.3),
            ),
        ),
    ),
)

REVIEWER = Agent(
    name="code-reviewer",
    model="claude-sonnet-4-5",
    runs_a_week=80,
    off_hours=0.08,
    quality=0.84,
    subjects=("billing", "sessions", "scheduler", "search", "webhooks"),
    tasks=(
        Task(
            "feature",
            4,
            "Review pull request {ref}, which extends {subject}",
            (
                ToolUse(tools.GET_DIFF),
                ToolUse(tools.READ_FILE, chance=0.9, again=0.5),
                ToolUse(tools.SEARCH_CODE, chance=0.35, again=0.25),
                ToolUse(tools.RUN_TESTS, chance=0.85, again=0.1),
                ToolUse(tools.POST_REVIEW),
            ),
        ),
        Task(
            "bug-fix",
            4,
            "Review pull request {ref}, a fix in {subject}",
            (
                ToolUse(tools.GET_DIFF),
                ToolUse(tools.READ_FILE, chance=0.8, again=0.3),
                ToolUse(tools.SEARCH_CODE, chance=0.25, again=0.2),
                ToolUse(tools.RUN_TESTS, chance=0.9, again=0.15),
                ToolUse(tools.POST_REVIEW),
            ),
        ),
        Task(
            "dependency",
            2,
            "Review pull request {ref}, a dependency update",
            (
                ToolUse(tools.GET_DIFF),
                ToolUse(tools.SEARCH_CODE, chance=0.3),
                ToolUse(tools.RUN_TESTS, chance=0.9),
                ToolUse(tools.POST_REVIEW),
            ),
        ),
    ),
)

ANALYST = Agent(
    name="sql-analyst",
    model="gpt-4.1",
    runs_a_week=70,
    off_hours=0.08,
    quality=0.8,
    subjects=("orders", "signups", "refunds", "page_views", "subscriptions"),
    tasks=(
        Task(
            "question",
            3,
            "Answer question {ref} about {subject}",
            (
                ToolUse(tools.LIST_TABLES, chance=0.7),
                ToolUse(tools.DESCRIBE_TABLE, chance=0.2, again=0.2),
                ToolUse(tools.RUN_QUERY, again=0.35),
            ),
        ),
        Task(
            "chart",
            2,
            "Chart {subject} by week for request {ref}",
            (
                ToolUse(tools.LIST_TABLES, chance=0.6),
                ToolUse(tools.DESCRIBE_TABLE, chance=0.25),
                ToolUse(tools.RUN_QUERY, again=0.25),
                ToolUse(tools.MAKE_CHART, again=0.15),
            ),
        ),
        Task(
            "investigation",
            1,
            "Explain anomaly {ref} in {subject}",
            (
                ToolUse(tools.LIST_TABLES, chance=0.8),
                ToolUse(tools.DESCRIBE_TABLE, chance=0.4, again=0.4),
                ToolUse(tools.RUN_QUERY, again=0.65),
                ToolUse(tools.MAKE_CHART, chance=0.4),
            ),
        ),
    ),
)

INVOICES = Agent(
    name="invoice-processor",
    model="gemini-2.5-flash",
    runs_a_week=90,
    off_hours=0.4,
    quality=0.91,
    subjects=("cloud hosting", "office supplies", "freight", "legal services"),
    tasks=(
        Task(
            "with-order",
            3,
            "Post invoice INV-{ref} for {subject}",
            (
                ToolUse(tools.EXTRACT_FIELDS, again=0.15),
                ToolUse(tools.LOOKUP_VENDOR, chance=0.9),
                ToolUse(tools.MATCH_PURCHASE_ORDER, again=0.2),
                ToolUse(tools.REQUEST_APPROVAL, chance=0.15),
                ToolUse(tools.POST_TO_LEDGER, chance=0.95),
            ),
        ),
        Task(
            "without-order",
            1,
            "Get invoice INV-{ref} for {subject} approved",
            (
                ToolUse(tools.EXTRACT_FIELDS, again=0.2),
                ToolUse(tools.LOOKUP_VENDOR, again=0.2),
                ToolUse(tools.REQUEST_APPROVAL),
            ),
        ),
    ),
)

TRAVEL = Agent(
    name="travel-booker",
    model="gpt-4.1-mini",
    runs_a_week=75,
    quality=0.85,
    subjects=("Lisbon", "Toronto", "Singapore", "Nairobi", "Oslo"),
    tasks=(
        Task(
            "new-trip",
            5,
            "Book trip {ref} to {subject}",
            (
                ToolUse(tools.SEARCH_FLIGHTS, again=0.35),
                ToolUse(tools.SEARCH_HOTELS, chance=0.7, again=0.3),
                ToolUse(tools.CHECK_POLICY, chance=0.85),
                ToolUse(tools.BOOK, chance=0.9, again=0.25),
            ),
        ),
        Task(
            "change",
            3,
            "Move booking B-{ref} to a later flight",
            (
                ToolUse(tools.GET_BOOKING),
                ToolUse(tools.SEARCH_FLIGHTS, chance=0.95, again=0.3),
                ToolUse(tools.CHECK_POLICY, chance=0.4),
                ToolUse(tools.BOOK, chance=0.8),
            ),
        ),
        Task(
            "question",
            2,
            "Answer a question on booking B-{ref}",
            (ToolUse(tools.GET_BOOKING, chance=0.85), ToolUse(tools.CHECK_POLICY, chance=0.4)),
        ),
    ),
)

TRIAGE = Agent(
    name="incident-triage",
    model="claude-haiku-4-5",
    runs_a_week=45,
    off_hours=0.8,
    quality=0.79,
    subjects=("checkout", "gateway", "indexer", "mailer"),
    tasks=(
        Task(
            "latency",
            3,
            "Triage alert A-{ref}: {subject} is slow",
            (
                ToolUse(tools.GET_ALERT),
                ToolUse(tools.QUERY_METRICS, again=0.5),
                ToolUse(tools.SEARCH_LOGS, chance=0.5, again=0.3),
                ToolUse(tools.LIST_DEPLOYS, chance=0.6),
                ToolUse(tools.PAGE_ON_CALL, chance=0.2),
                ToolUse(tools.POST_SUMMARY),
            ),
        ),
        Task(
            "errors",
            2,
            "Triage alert A-{ref}: errors in {subject}",
            (
                ToolUse(tools.GET_ALERT),
                ToolUse(tools.SEARCH_LOGS, again=0.5),
                ToolUse(tools.QUERY_METRICS, chance=0.6, again=0.3),
                ToolUse(tools.LIST_DEPLOYS, chance=0.8),
                ToolUse(tools.PAGE_ON_CALL, chance=0.45),
                ToolUse(tools.POST_SUMMARY),
            ),
        ),
    ),
)

LEADS = Agent(
    name="lead-enricher",
    model="gpt-4.1-mini",
    runs_a_week=50,
    off_hours=0.5,
    quality=0.88,
    subjects=("logistics", "retail", "insurance", "education"),
    tasks=(
        Task(
            "new-lead",
            3,
            "Fill in lead L-{ref}",
            (
                ToolUse(tools.GET_LEAD),
                ToolUse(tools.FIND_DUPLICATES, chance=0.8),
                ToolUse(tools.LOOKUP_COMPANY, again=0.2),
                ToolUse(tools.WEB_SEARCH, chance=0.35, again=0.3),
                ToolUse(tools.UPDATE_CRM, chance=0.95),
            ),
        ),
        Task(
            "refresh",
            1,
            "Refresh lead L-{ref}",
            (
                ToolUse(tools.GET_LEAD),
                ToolUse(tools.LOOKUP_COMPANY),
                ToolUse(tools.UPDATE_CRM, chance=0.5),
            ),
        ),
    ),
)
