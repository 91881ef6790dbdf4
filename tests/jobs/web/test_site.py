import re
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.errors import InputError
from monitor.jobs.web.site import write_site
from monitor.reports import mail
from monitor.store import Store
from monitor.store.canary import reports
from tests.builders import run
from tests.jobs.web.fleets import ODD_NAMES, Document, backend_on, drifting
from tests.reports.mail_samples import incident
from tests.reports.samples import digest, report

SITE = Path("out/site")


@pytest.fixture
def store():
    with Store("test.db") as store:
        yield store


def save(store, *made):
    with store.write() as tx:
        reports.save(tx, made)


def test_odd_names_get_pages_of_their_own_inside_the_folder(store):
    for name in ODD_NAMES:
        drifting(store, name, name, name)
    written = write_site(backend_on(store), SITE)
    files = [path for path in Path("out").rglob("*") if path.is_file()]
    assert len({str(path).lower() for path in files}) == written.files
    assert all(path.is_relative_to(SITE) and len(str(path)) < 200 for path in files)
    for path in SITE.rglob("*.html"):
        page = Document(path.read_text())
        assert not page.all("form") + page.all("script")
        assert all((path.parent / link.split("#")[0]).is_file() for link in page.links), path
    titles = [Document(path.read_text()).text for path in SITE.glob("agents/*/index.html")]
    assert {text.split(" · ")[0] for text in titles} == set(ODD_NAMES)
    assert all(3 <= len(list(runs.iterdir())) <= 6 for runs in SITE.glob("agents/*/runs"))
    assert len(list(SITE.glob("agents/*/runs"))) == len(ODD_NAMES)


def test_mail_leads_to_the_page_of_the_version_that_it_is_about(store):
    old = report(status="drift", message="The old one broke.", has_traffic=True)
    whole = report(status="drift", prompt_version="v2", other_versions=(old,))
    store.add([run(version="v1"), run(version="v2")])
    save(store, whole)
    write_site(backend_on(store), SITE)
    base = "https://drift.example"
    alert = mail.alert([mail.Case(incident(subject="v1"), whole)], Config(base_url=base))
    weekly = mail.digest(replace(digest(whole), base_url=base))

    def is_on_the_old_one(link):
        file = SITE / link.removeprefix(f"{base}/") / "index.html"
        return "The old one broke." in file.read_text()

    assert is_on_the_old_one(re.search(r"\S+/reports/\S+", alert.text)[0])
    entries = [item.link for item in weekly.items if "/reports/" in (item.link or "")]
    assert [is_on_the_old_one(link) for link in entries] == [False, True]


def test_it_removes_only_its_own_stale_pages(store):
    store.add(run())
    save(store, report(on=7), report(status="drift", on=14), report(on=21))
    write_site(backend_on(store), SITE)
    shutil.copytree(SITE / "reports", SITE / "archive")
    (SITE / "reports/bot@7/notes.txt").write_text("mine")
    save(store, report(on=700))
    write_site(backend_on(store), SITE)
    kept = {path.parent.name for path in SITE.glob("reports/*/index.html")}
    assert kept == {"bot@14", "bot@700"}
    assert not (SITE / "reports/bot@21").exists()
    assert (SITE / "reports/bot@7/notes.txt").read_text() == "mine"
    assert (SITE / "archive/bot@7/index.html").exists()


def test_it_replaces_no_file_of_another(store):
    SITE.mkdir(parents=True)
    (SITE / "index.html").write_text("mine")
    with pytest.raises(InputError, match="is not from driftline"):
        write_site(backend_on(store), SITE)
    assert (SITE / "index.html").read_text() == "mine"


@pytest.mark.parametrize(("link", "target"), [("reports", "."), ("style.css", "style.css")])
def test_it_follows_no_symbolic_link(store, link, target):
    outside = Path("outside").absolute()
    outside.mkdir()
    SITE.mkdir(parents=True)
    (SITE / link).symlink_to(outside / target)
    with pytest.raises(InputError, match="symbolic link"):
        write_site(backend_on(store), SITE)
    assert list(outside.iterdir()) == []


def test_a_file_is_no_folder(store):
    Path("file").touch()
    with pytest.raises(InputError, match="name another folder"):
        write_site(backend_on(store), Path("file"))
