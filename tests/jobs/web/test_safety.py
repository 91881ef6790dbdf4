import re
from datetime import timedelta

import pytest
from flask import g, request
from werkzeug.exceptions import HTTPException

from monitor.config.settings import Config, ServeConfig
from monitor.errors import StoreError
from monitor.jobs.web.app import create_app
from monitor.jobs.web.backend import Backend
from monitor.jobs.web.routes import for_programs
from monitor.store import Store
from tests.builders import day

TOKEN = "correct horse battery stäple"
BEARER = {"Authorization": f"Bearer {TOKEN}".encode().decode("latin-1")}


@pytest.fixture
def visit():
    """A client of a fresh server, which has a page, a form's target and a route for programs."""

    def visit(base_url="", now=None, **serve):
        config = Config(base_url=base_url, serve=ServeConfig(**serve))
        app = create_app(Backend(store, config, lambda: now or day(0)))
        app.add_url_rule("/page", "page", lambda: f'name="csrf" value="{g.csrf}" {g.signed_in}')
        app.add_url_rule("/act", "act", lambda: "done", methods=["POST"])
        upload = for_programs(lambda: {"bytes": len(request.data)})
        app.add_url_rule("/upload", "upload", upload, methods=["POST"])
        return app.test_client()

    with Store("test.db") as store:
        yield visit


def csrf(client, path="/page"):
    return re.search(r'name="csrf" value="(\w+)"', client.get(path).text)[1]


def sign_in(client, token=TOKEN, prefix="", **query):
    form = {"csrf": csrf(client, f"{prefix}/login"), "token": token}
    return client.post(f"{prefix}/login", data=form, query_string=query)


def test_with_a_token_no_route_but_the_public_ones_answers_a_stranger(visit):
    client = visit(token=TOKEN)
    for rule in client.application.url_map.iter_rules():
        if rule.rule in ("/healthz", "/login", "/style.css"):
            continue
        path = re.sub("<[^>]+>", "1", rule.rule)
        for method in rule.methods:
            answer = client.open(path, method=method)
            if path.startswith(("/api/", "/v1/", "/metrics", "/upload")):
                assert (answer.status_code, answer.mimetype) == (401, "application/json"), path
            else:
                assert (answer.status_code, answer.location[:6]) == (303, "/login"), path
    assert client.get("/healthz").json == {"status": "ok"}


@pytest.mark.parametrize("header", ["Bearer", "Bearer ", "Bearer wrong", "Bearer ÿ", "Basic x"])
def test_only_the_right_bearer_is_let_in(visit, header):
    client = visit(token=TOKEN)
    assert client.get("/api/status", headers={"Authorization": header}).status_code == 401
    assert client.get("/api/status", headers=BEARER).status_code == 200


def test_signing_in_leads_back_to_the_page_and_signing_out_ends_it(visit):
    client = visit(token=TOKEN)
    form = client.get("/page?agent=a%2Fb%26c", follow_redirects=True).text
    action = re.search('action="(.*?)"', form)[1]
    answer = client.post(action, data={"csrf": csrf(client, "/login"), "token": TOKEN})
    assert answer.location == "/page?agent=a%2Fb%26c"
    assert client.get("/page").text.endswith("True")
    assert client.get("/api/status").status_code == 200
    client.post("/logout", data={"csrf": csrf(client)})
    assert client.get("/page").status_code == 303


def test_a_second_tabs_login_form_leads_on_once_the_first_has_signed_in(visit):
    client = visit(token=TOKEN)
    second = {"csrf": csrf(client, "/login"), "token": TOKEN}
    sign_in(client)
    assert client.post("/login?next=/page", data=second).location == "/page"
    assert client.post("/act", data=second).status_code == 403


def test_a_form_without_its_https_cookie_says_where_to_open_it(visit):
    answer = visit("https://ops.test/drift", token=TOKEN).post("/login", data={"token": TOKEN})
    assert answer.status_code == 403
    assert "only over https. Open https://ops.test/drift" in answer.text


@pytest.mark.parametrize(
    ("referrer", "query"),
    [
        ("https://ops.test/drift/page", "?next=/page"),
        ("https://ops.test/other/page", ""),
        ("https://a.test/drift/page", ""),
        ("https://[/drift/page", ""),
    ],
)
def test_a_button_pressed_after_signing_out_leads_back_to_its_page(visit, referrer, query):
    client = visit("https://ops.test/drift", token=TOKEN)
    answer = client.post("/drift/act", headers={"Referer": referrer})
    assert answer.location == f"/drift/login{query}"


def test_signing_out_works_from_a_tab_of_an_earlier_session(visit):
    client = visit(token=TOKEN)
    sign_in(client)
    older = csrf(client)
    client.post("/logout", data={"csrf": older})
    sign_in(client)
    assert client.post("/logout", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert client.post("/logout", data={"csrf": older}).status_code == 303
    assert client.get("/page").status_code == 303


def test_a_wrong_token_is_not_repeated(visit):
    client = visit(token=TOKEN)
    answer = sign_in(client, "nearly-the-secret")
    assert (answer.status_code, "That is not the token" in answer.text) == (401, True)
    assert 'class="bad" role="alert"' in answer.text
    assert "nearly" not in answer.text
    assert client.get("/page").status_code == 303
    assert TOKEN not in repr(Config(serve=ServeConfig(token=TOKEN)))


@pytest.mark.parametrize(
    "target", ["//a.test", "/\\a.test", "/\t/a.test", "https://a.test", "a.test", "/a\r\nX: y"]
)
def test_the_form_never_leads_to_another_site(visit, target):
    assert sign_in(visit(token=TOKEN), next=target).location == "/"


def test_a_session_outlives_a_restart_but_not_its_time_or_its_token(visit):
    first = visit(token=TOKEN)
    sign_in(first)
    session = first.get_cookie("driftline_session").value

    def is_let_in(cookie, **settings):
        client = visit(**{"token": TOKEN, **settings})
        client.set_cookie("driftline_session", cookie)
        return client.get("/page").status_code == 200

    assert is_let_in(session, now=day(14) - timedelta(seconds=1))
    assert not is_let_in(session, now=day(14))
    assert not is_let_in(session, token="another")
    assert not any(is_let_in(forged) for forged in ("9" + session, "", "..", "é.é.é"))


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_cookies_are_kept_from_scripts_other_sites_and_other_paths(visit, scheme):
    client = visit(f"{scheme}://ops.test/drift/", token=TOKEN)
    assert sign_in(client, prefix="/drift", next="/page").location == "/drift/page"
    for name in ("driftline_session", "driftline_csrf"):
        cookie = client.get_cookie(name, path="/drift")
        assert (cookie.http_only, cookie.same_site) == (True, "Lax")
        assert cookie.secure == (scheme == "https")


@pytest.mark.parametrize("prefix", ["/drift", "/a/%E6%97%A5"])
@pytest.mark.parametrize("stripped", [False, True])
def test_it_lives_under_the_path_of_base_url(visit, prefix, stripped):
    client = visit(f"https://ops.test{prefix}", token=TOKEN)
    sent = "" if stripped else prefix
    assert client.get(f"{sent}/page").location == f"{prefix}/login?next=/page"
    assert client.get(sent or "/").location == f"{prefix}/login"
    assert f'href="{prefix}/style.css"' in client.get(f"{sent}/login").text
    assert client.get(f"{sent}/healthz").status_code == 200


@pytest.mark.parametrize(
    ("bound", "host", "status"),
    [
        *[("127.0.0.1", name, 200) for name in ("localhost:80", "127.0.0.1:9", "[::1]:9")],
        *[("127.0.0.1", name, 200) for name in ("OPS.test", "inner.test:81", "ops.test.")],
        *[("127.0.0.1", name, 400) for name in ("a.test", "localhost.a.test", "a.test@localhost")],
        *[("127.0.0.1", name, 400) for name in ("127.0.0.1.a.test", "192.0.2.1", "[", "")],
        ("192.0.2.1", "192.0.2.1:8321", 200),
        ("0.0.0.0", "192.0.2.1:8321", 200),
        ("0.0.0.0", "a.test", 400),
    ],
)
def test_the_host_header_is_checked_except_for_probes(visit, bound, host, status):
    client = visit("https://ops.test", host=bound, allowed_hosts=("Inner.test",))
    named = {"environ_overrides": {"HTTP_HOST": host}}
    client = type(client)(client.application, client.response_wrapper, use_cookies=False)
    assert client.get("/page", **named).status_code == status
    assert client.get("/healthz", **named).status_code == 200


@pytest.mark.parametrize("token", ["", TOKEN])
def test_a_form_needs_its_own_field_and_its_own_site(visit, token):
    client, other = visit(token=token), visit(token=token)
    if token:
        sign_in(client), sign_in(other)
    own = csrf(client)

    def post(field, **headers):
        return client.post("/act", data={"csrf": field}, headers=headers).status_code

    assert post(own) == post(own, Origin="http://localhost") == post(own, Origin="null") == 200
    assert post("") == post("é") == post(csrf(other)) == 403
    assert post(own, Origin="http://localhost:1") == post(own, Sec_Fetch_Site="same-site") == 403
    assert post("x" * 2**16) == 413


def test_every_button_is_guarded_as_a_form(visit):
    client = visit(token=TOKEN)
    sign_in(client)
    rules = client.application.url_map.iter_rules()
    buttons = [r.rule for r in rules if "POST" in r.methods and r.endpoint.startswith("pages.")]
    assert buttons
    for path in (re.sub("<[^>]+>", "1", rule) for rule in buttons):
        own, foreign = {"csrf": csrf(client), "note": ""}, {"Sec-Fetch-Site": "cross-site"}
        assert client.post(path, data=own).status_code in (400, 404), path
        assert client.post(path, data=own, headers=foreign).status_code == 403, path
        assert client.post(path, data={"note": "", "token": "wrong"}).status_code == 403, path


def test_a_planted_cookie_does_not_give_away_a_sessions_field(visit):
    victim, stranger = visit(token=TOKEN), visit(token=TOKEN)
    sign_in(victim)
    field = csrf(stranger, "/login")
    victim.set_cookie("driftline_csrf", stranger.get_cookie("driftline_csrf").value)
    assert victim.post("/act", data={"csrf": field}).status_code == 403


@pytest.mark.parametrize(
    ("kind", "headers", "status"),
    [
        ("application/json", {}, 200),
        ("application/x-protobuf", {}, 200),
        ("application/json", {"Origin": "https://a.test"}, 403),
        ("application/json", {"Origin": "null"}, 403),
        ("application/json", {"Sec-Fetch-Site": "cross-site"}, 403),
        ("Text/Plain; a=application/json", {}, 415),
        ("application/x-www-form-urlencoded", {}, 415),
        ("multipart/form-data; boundary=a", {}, 415),
        (None, {}, 415),
    ],
)
def test_a_route_for_programs_takes_nothing_that_a_site_could_send(visit, kind, headers, status):
    answer = visit().post("/upload", data=b"x" * 2**17, content_type=kind, headers=headers)
    assert (answer.status_code, answer.mimetype) == (status, "application/json")


def test_a_route_for_programs_takes_the_bearer_but_never_the_cookie(visit):
    client = visit(token=TOKEN)
    sign_in(client)
    assert client.post("/upload", json=1).status_code == 401
    assert client.post("/upload", json=1, headers=BEARER).json == {"bytes": 1}


def test_every_answer_has_the_policy_unless_the_view_set_its_own(visit):
    client = visit()
    own = {"Content-Security-Policy": "sandbox"}
    client.application.add_url_rule("/own", "own", lambda: ("", own))
    for path in ("/page", "/nowhere", "/api/nowhere", "/healthz"):
        assert client.get(path).headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert client.get("/own").headers["Content-Security-Policy"] == "sandbox"


@pytest.mark.parametrize(("error", "status"), [(StoreError, 503), (RuntimeError, 500)])
def test_a_failure_shows_nothing_of_the_inside(visit, monkeypatch, error, status):
    def fail(*_):
        raise error("db.internal")

    client = visit()
    client.application.add_url_rule("/broken", "broken", fail)
    monkeypatch.setattr(Store, "read", fail)
    for path in ("/healthz", "/metrics", "/api/reports", "/broken"):
        answer = client.get(path)
        assert (answer.status_code, "db.internal" in answer.text) == (status, False)
        assert ("Retry-After" in answer.headers) == (status == 503)
        assert answer.is_json == (path != "/broken")


def test_a_stranger_never_gets_an_error_page(visit):
    client = visit(token=TOKEN)
    client.application.register_error_handler(HTTPException, lambda e: ("the banner", e.code))
    assert client.post("/login").mimetype == "text/plain"
    assert client.get("/page", headers={"Host": "a.test"}).mimetype == "text/plain"
    assert client.get("/nowhere", headers=BEARER).mimetype == "text/html"
