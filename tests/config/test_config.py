import re
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect

from monitor.config.load import load_config
from monitor.config.settings import Config
from monitor.errors import ConfigError
from tests.parts import ROOT

EXAMPLE = (ROOT / "config.example.toml").read_text()


def load(text, encoding="utf-8", path="driftline.toml", **environment):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(text.encode(encoding))
    return load_config(Path(path), environment)


def keys_of(kind):
    for field in getattr(kind, "fields", ()):
        yield field.encode_name
        yield from keys_of(field.type)
    for inner in ("item_type", "value_type"):
        yield from keys_of(getattr(kind, inner)) if hasattr(kind, inner) else ()
    for member in getattr(kind, "types", ()):
        yield from keys_of(member)


def test_the_example_shows_every_key_at_its_default():
    assert load(EXAMPLE) == Config()
    for key in keys_of(inspect.type_info(Config)):
        assert re.search(rf"^(# )?({key} = |\[.*\b{key}\b)", EXAMPLE, re.MULTILINE), key


def test_the_examples_commented_keys_load_too():
    config = load(
        re.sub(r"(?m)^# (\[|\w+ = )", r"\1", EXAMPLE), SMTP_PASSWORD="x", PAGERDUTY_URL="x"
    )
    assert config.canary_for("support-agent").window_days == 14


def test_an_agent_overrides_only_the_keys_that_it_names():
    config = load("[canary]\nmin_candidates = 9\n[agents.bot.canary]\nmethod = 'rule'")
    assert config.canary_for("bot") == msgspec.structs.replace(config.canary, method="rule")
    assert (config.canary_for("other").method, config.canary.min_candidates) == ("auto", 9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[canary]\nmin_candidate = 3", "did you mean canary.min_candidates?"),
        ("[agents.bot.canary]\nmethd = 'rule'", "did you mean agents.bot.canary.method?"),
        ("[agents.bot]\nwindow_days = 14", "did you mean agents.bot.canary.window_days?"),
        ("[databse]", "did you mean database?"),
        ("[canary]\ntimezone = 'UTC'", "did you mean timezone?"),
        (
            "[canary]\nmin_candidates = 'many'",
            "canary.min_candidates must be a whole number from 1",
        ),
        ("[canary]\nfalse_alarm_rate = 5", "canary.false_alarm_rate must be a number from"),
        ("[canary]\nmethod = 'magic'", "canary.method must be one of auto, rule"),
        ("canary = 3", "canary must be a table"),
        ("[[sources]]", "sources[0].path is missing"),
        ("timezone = 'Europe/Berln'", "did you mean Europe/Berlin?"),
        ("timezone = 'GMT+2'", "use a name such as Europe/Berlin"),
        ("timezone = 'CEST'", "use a name such as Europe/Berlin"),
        ("[schedule]\nweekly = '0 8 * *'", "schedule.weekly: a cron expression has five fields"),
        ("[database]\nurl = '${NOPE}'", "database.url reads the environment variable NOPE"),
        ("timezone = “UTC”", "use straight quotes"),
    ],
)
def test_a_mistake_is_named_with_its_cure(text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load(text)


MAIL = "[email]\nhost = 'smtp.example.com'\nfrom = 'd@example.com'\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MAIL + "to = ['a@example.com', 'hunter2']", "email.to[1] is not one mail address"),
        (MAIL + "to = 'a@example.com, hunter2@example.com'", "email.to[0] is not one mail address"),
        (MAIL + '[agents.bot]\nto = "a@example.com\\nBcc: hunter2"', "agents.bot.to[0] is not one"),
        ("[email]\nfrom = 'hunter2'", "email.from is not one mail address"),
        ("[email]\nto = 'a@example.com'", "email.to names recipients, but email.host is not set"),
        ("[agents.bot]\nto = 'a@example.com'", "agents.bot.to names recipients, but email.host"),
        ("[email]\nhost = 'smtp.example.com'", "email.from is missing"),
        ("[email]\nhost = 'smtp://me:hunter2@example.com'", "email.host must be a bare name"),
        ("[email]\nhost = 'example.com:587'", "the port goes in email.port"),
        ("[slack]\nurl = 'example.com/hunter2'", "slack.url must be an address"),
        ("[webhook]\nurl = 'ftp://example.com/hunter2'", "webhook.url must be an address"),
        ("[heartbeat]\nurl = 'https://example.com:hunter2'", "heartbeat.url must be an address"),
        ("[apprise.pager]\nkinds = 'resolved'", 'apprise.pager.kinds has "resolved", which only'),
        ("[webhook]\nsecret = 'whsec_hunter2!'", "webhook.secret starts with whsec_"),
    ],
)
def test_a_mistake_in_a_channel_is_named_but_not_repeated(text, message):
    with pytest.raises(ConfigError, match=re.escape(message)) as raised:
        load(text)
    assert "hunter2" not in str(raised.value)


PROBE = "[[probes]]\nagent = 'bot'\ntasks = 'tasks.txt'\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PROBE, "probes[0] needs a command or a url"),
        (PROBE + "url = 'example.com/hunter2'", "probes[0].url must be an address"),
        (PROBE + "command = 'a'\nschedule = 'sunday'", "probes[0].schedule: a cron expression"),
        (PROBE + 'url = "https://example.com"\nheaders = {a = "hunter2\\nb"}', "one line of ASCII"),
        (2 * (PROBE + "command = 'a'\n"), "probes[1] is a second probe of its agent"),
    ],
)
def test_a_mistake_in_a_probe_is_named_but_not_repeated(text, message):
    with pytest.raises(ConfigError, match=re.escape(message)) as raised:
        load(text)
    assert "hunter2" not in str(raised.value)


def test_a_probe_has_its_agents_settings_under_its_own_and_its_paths_follow_the_file():
    agent = "[agents.bot]\nenabled = false\ncanary = {window_days = 14, min_candidates = 5}\n"
    own = "[agents.'bot.probe'.canary]\nwindow_days = 28"
    config = load(f"{PROBE}command = 'a'\n{agent}{own}", path="etc/d.toml")
    canary = config.canary_for("bot.probe")
    assert (canary.window_days, canary.min_candidates) == (28, 5)
    assert config.agent("bot.probe").enabled
    assert (config.probes[0].tasks, config.probes[0].cwd) == ("etc/tasks.txt", "etc")


def test_the_ca_file_is_relative_to_the_config_file():
    assert load(MAIL + "ca_file = 'ca.pem'", path="etc/d.toml").email.ca_file == "etc/ca.pem"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(encoding):
    assert load('[canary]\r\nwindow_days = "14"\r\n', encoding).canary.window_days == 14


def test_paths_are_relative_to_the_file():
    config = load("[[sources]]\npath = 'logs/*.jsonl'", path="etc/driftline.toml")
    assert config.database.url == "sqlite:///etc/driftline.db"
    assert (config.sources[0].path, config.digest.dir) == ("etc/logs/*.jsonl", "etc/reports")


def test_a_secret_comes_from_the_environment_and_is_not_shown():
    config = load("[database]\nurl = 'postgresql://me:${PW}@db/x'", PW="hunter2")
    assert config.database.url == "postgresql://me:hunter2@db/x"
    assert "hunter2" not in repr(config)
