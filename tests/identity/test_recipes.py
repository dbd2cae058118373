import pytest

from tests.identity.shapes import AGENT, INBOX, SHAPES, Person

ANN = Person("ann", "Ann Lee", ("finance",))
BOSS = Person("ADMIN_USER_ID", "Zoë Ng", ("finance",), is_admin=True)
LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.mark.parametrize("name", SHAPES)
async def test_only_another_person_in_the_inbox_approves(company, name):
    reviewers = '["user:ann", "user:ADMIN_USER_ID"]' if name == "Google" else '["group:finance"]'
    await company.start_inbox(name, reviewers)
    await company.start_tools()
    send, provider = company.send, company.provider
    assert (await company.refund(provider.agents_token(ANN))).is_success

    await company.sign_in(ANN)
    owner = await company.session()
    [review] = await company.waiting(owner["token"])
    assert (owner["user_id"], owner["name"], owner["is_admin"]) == ("ann", "Ann Lee", False)
    assert review["user_id"] == "ann"
    assert (await company.approve(owner["token"], review)).status_code == 403

    await company.sign_in(BOSS)
    person, agent = (await company.session())["token"], provider.agents_token(BOSS)
    assert (await company.refund(person)).json()["code"] == "review_token"
    assert (await send(person, "POST", "/mcp", LIST_TOOLS)).json()["code"] == "review_token"

    stop = {"agent": "other", "reason": "a test"}
    stop_id = (await send(person, "POST", "/api/stops", stop)).json()["id"]
    for token, is_allowed in ((agent, False), (person, True)):
        answers = [
            await company.approve(token, review),
            await send(token, "POST", "/api/keys", {"agent": "helper"}),
            await send(token, "POST", "/api/stops", stop | {"agent": "third"}),
            await send(token, "DELETE", f"/api/stops/{stop_id}"),
        ]
        for answer in answers:
            assert answer.is_success if is_allowed else "review client" in answer.text, answer.text

    item = f"/api/review/items/{review['node_exec_id']}"
    for token, voter in ((person, (BOSS.id, BOSS.name)), (owner["token"], (None, None))):
        [vote] = (await send(token, "GET", item)).json()["votes"]
        assert (vote["user_id"], vote["name"]) == voter

    # A session is renewed when its token is about to expire.
    provider.lifetime = 30
    await company.sign_in(ANN)
    provider.lifetime = 3600
    session = await company.session()
    assert session["expires_at"] > session["now"] + 3000

    own_page = {"X-Handrail-Inbox": "1"}
    left = await company.http.delete(f"{company.inbox}/api/session", headers=own_page)
    if provider.shape.way_back:
        back = await company.http.get(left.json()["next"])
        assert back.headers["location"] == f"{company.inbox}/"
    assert (await company.session())["code"] == "missing_token"


async def test_a_google_service_account_gets_nothing_by_choosing_its_audience(company):
    await company.start_inbox("Google")
    for audience in (AGENT, INBOX):
        token = company.provider.agents_token(BOSS, "a-service-account", aud=audience)
        answer = await company.send(token, "GET", "/api/review/pending")
        assert (answer.status_code, "HANDRAIL_JWT_CLIENTS" in answer.text) == (401, True)


async def test_an_opaque_token_says_what_to_change(company):
    await company.start_inbox("Auth0", HANDRAIL_OIDC_PARAMETERS=None)
    page = await company.sign_in(ANN)
    assert page.status_code == 400
    assert "is not a JWT" in page.text and "HANDRAIL_OIDC_PARAMETERS" in page.text


async def test_an_id_token_that_can_decide_stays_out_of_the_sign_out_address(company):
    await company.start_inbox(
        "Auth0", HANDRAIL_OIDC_PARAMETERS=None, HANDRAIL_REVIEW_AUDIENCE=INBOX
    )
    await company.sign_in(ANN)
    session = await company.session()
    assert session["may_decide"]
    own_page = {"X-Handrail-Inbox": "1"}
    left = await company.http.delete(f"{company.inbox}/api/session", headers=own_page)
    assert "/logout?" in left.json()["next"] and session["token"] not in left.json()["next"]


async def test_a_policy_names_a_group_by_its_full_path(company):
    await company.start_inbox("Keycloak", '["group:/finance"]')
    await company.ask(ANN)
    for group, count in (("finance", 0), ("/eu/finance", 0), ("/finance", 1)):
        await company.sign_in(Person("bob", "Bob", (group,)))
        assert len(await company.waiting((await company.session())["token"])) == count


async def test_the_inbox_shows_a_name_as_text_and_says_when_groups_were_left_out(company, page):
    await company.start_inbox("Entra ID", HANDRAIL_JWT_GROUPS_CLAIM=None)
    company.provider.overrides = {"_claim_names": {"groups": "src1"}}
    company.provider.person = Person("ann", "<b>Ann</b>")
    await page.goto(f"{company.inbox}/auth/login")
    await page.get_by_text("left out your groups").wait_for()
    shown = await page.locator(".account .name").inner_text()
    assert shown.split() == ["<b>Ann</b>", "ann"]


async def test_reviewers_read_who_approved(company, page):
    await company.start_inbox("Okta")
    await company.ask(ANN)
    await company.sign_in(Person("00u1", "<i>Bob</i>\u202e", ("finance",)))
    token = (await company.session())["token"]
    [review] = await company.waiting(token)
    await company.approve(token, review)

    company.provider.person = BOSS
    await page.goto(f"{company.inbox}/auth/login?next=/reviews/{review['node_exec_id']}")
    await page.get_by_text("<i>Bob</i>U+202E 00u1 approved").wait_for()
