import asyncio
import time
from contextlib import suppress
from itertools import product

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from handrail.errors import Unavailable
from handrail_cli.tokens import mint_token
from handrail_service.configuration.settings import IdentitySettings
from handrail_service.identity.callers import Authenticator, Kind, Refusal, Unauthenticated
from handrail_service.identity.claims import unverified
from tests.harness import eventually

SECRET = "s" * 32


def authenticator(**settings):
    return Authenticator(IdentitySettings(**{"jwt_secret": SECRET} | settings))


def signed(key=SECRET, algorithm="HS256", kid=None, **claims):
    # Some are signed at collection, and must not be refused merely because they have expired.
    claims = {"sub": "alice", "aud": "authenticated", "exp": time.time() + 86400} | claims
    present = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(present, key, algorithm, headers={"kid": kid} if kid else None)


async def refusal_of(attempt):
    try:
        await attempt
    except Unauthenticated as error:
        return error.refusal


@pytest.mark.parametrize(
    ("claims", "kind", "groups"),
    [
        ({}, Kind.MEMBER, set()),
        ({"groups": "finance"}, Kind.MEMBER, {"finance"}),
        ({"groups": ["a", "b", 7, "nul\0"], "role": "admin"}, Kind.ADMIN, {"a", "b"}),
        ({"role": ["user", "admin"], "iat": time.time() + 3000}, Kind.ADMIN, set()),
        ({"role": "administrator"}, Kind.MEMBER, set()),
        ({"sub": "anon_1", "groups": ["a"], "role": "admin"}, Kind.ANONYMOUS, set()),
        ({"is_anonymous": True, "groups": ["a"], "role": "admin"}, Kind.ANONYMOUS, set()),
        ({"sub": "é" * 100}, Kind.MEMBER, set()),
    ],
)
async def test_claims_make_the_caller(claims, kind, groups):
    caller = await authenticator().from_token(signed(aud="handrail-review", **claims))
    assert (caller.kind, caller.groups) == (kind, groups)
    assert caller.user_id == claims.get("sub", "alice")
    assert caller.may_decide is (kind is not Kind.ANONYMOUS)


@pytest.mark.parametrize(
    "header",
    [
        f"Bearer {signed(exp=time.time() - 1)}",
        f"Bearer {signed(exp=None)}",
        f"Bearer {signed(exp=float('inf'))}",
        f"Bearer {signed(aud='another')}",
        f"Bearer {signed(aud=None)}",
        f"Bearer {signed(key='x' * 32)}",
        f"Bearer {signed(key=None, algorithm='none')}",
        f"Bearer {signed(sub='é' * 100 + 'x')}",
        f"Bearer {signed(sub=chr(10))}",
        f"Basic {signed()}",
        "Bearer é",
        "Bearer ",
        "",
    ],
    ids=range(13),
)
async def test_a_bad_token_is_never_anonymous(header):
    assert await refusal_of(authenticator().from_header(header)) is Refusal.INVALID_TOKEN


async def test_a_token_without_a_subject_is_told_apart():
    assert await refusal_of(authenticator().from_token(signed(sub=None))) is Refusal.MISSING_SUBJECT


async def test_the_issuer_is_checked_where_set():
    strict = authenticator(jwt_issuer="ours")
    assert await refusal_of(strict.from_token(signed(iss="ours"))) is None
    assert await refusal_of(strict.from_token(signed(iss="our"))) is Refusal.INVALID_TOKEN
    assert await refusal_of(strict.from_token(signed())) is Refusal.INVALID_TOKEN


@pytest.mark.slow
async def test_a_token_that_was_good_expires():
    checker, token = authenticator(), signed(exp=int(time.time()) + 2)
    caller = await checker.from_token(token)
    await eventually(lambda: time.time() >= caller.expires_at)
    assert await refusal_of(checker.from_token(token)) is Refusal.INVALID_TOKEN


async def test_every_listed_service_key_works_but_not_as_a_users_token():
    checker = authenticator(service_key=["a" * 32, "b" * 32])
    for key in ("a" * 32, "b" * 32):
        assert (await checker.from_header(f"Bearer {key}")).kind is Kind.SERVICE
        assert await refusal_of(checker.from_token(key)) is Refusal.INVALID_TOKEN


async def test_claims_are_found_by_path_or_by_a_name_with_dots():
    checker = authenticator(
        jwt_user_claim="profile.email",
        jwt_groups_claim="https://example.org/groups",
        jwt_role_claim="realm.roles",
    )
    claims = {"profile": {"email": "a@example.org"}, "https://example.org/groups": ["finance"]}
    caller = await checker.from_token(signed(realm={"roles": ["admin"]}, **claims))
    assert (caller.user_id, caller.groups, caller.kind) == (
        "a@example.org",
        {"finance"},
        Kind.ADMIN,
    )


async def test_only_the_review_audience_decides():
    settings = IdentitySettings(jwt_secret=SECRET, review_audience="inbox", jwt_role_claim="a.b")
    checker = Authenticator(settings)
    agent = await checker.from_token(mint_token(settings, "alice"))
    person = await checker.from_token(mint_token(settings, "alice", admin=True, for_reviews=True))
    assert (agent.may_decide, agent.has_review_audience) == (False, False)
    assert (person.may_decide, person.has_review_audience, person.kind) == (True, True, Kind.ADMIN)


def test_a_minted_token_says_when_it_was_issued():
    before = int(time.time())
    claims = unverified(mint_token(IdentitySettings(jwt_secret=SECRET), "alice"))
    assert before <= claims["iat"] <= time.time()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"review_audience": "authenticated"},
        {"review_clients": "inbox"},
        {"review_clients": "inbox", "review_audience": "authenticated"},
        {"review_clients": "inbox", "jwt_clients": "agent"},
    ],
)
async def test_no_token_both_decides_and_calls_tools(settings):
    checker, powers = authenticator(**settings), set()
    audiences = None, "authenticated", "handrail-review", ["authenticated", "handrail-review"]
    for audience, client in product(audiences, (None, "agent", "inbox")):
        with suppress(Unauthenticated):
            caller = await checker.from_token(signed(aud=audience, azp=client))
            powers.add((caller.may_decide, not caller.has_review_audience))
    assert (True, False) in powers and (True, True) not in powers
    assert ((False, True) in powers) is ("review_audience" not in settings)


async def test_entras_subject_is_refused_under_any_issuer():
    token = signed(oid="ann", tid="tenant")
    with pytest.raises(Unauthenticated, match="HANDRAIL_JWT_USER_CLAIM=oid"):
        await authenticator().from_token(token)
    assert (await authenticator(jwt_user_claim="oid").from_token(token)).user_id == "ann"
    assert (await authenticator().from_token(signed(oid="alice", tid="tenant"))).is_user


@pytest.mark.parametrize("claim", ["azp", "client_id", "cid", "appid"])
async def test_only_a_review_client_decides_where_one_is_set(claim):
    checker = authenticator(review_clients="inbox, terminal")
    for client, decides in (("inbox", True), ("terminal", True), ("inbox-2", False), (None, False)):
        caller = await checker.from_token(signed(**{claim: client}))
        assert (caller.may_decide, caller.has_review_audience) == (decides, decides)


@pytest.mark.parametrize(
    "claims",
    [
        {"aud": "reviews", "azp": "agent"},
        {"azp": "inbox"},
        {"aud": "reviews", "azp": "inbox", "cid": "agent"},
    ],
)
async def test_half_of_what_deciding_needs_neither_decides_nor_calls_tools(claims):
    checker = authenticator(review_clients="inbox", review_audience="reviews")
    caller = await checker.from_token(signed(**claims))
    assert (caller.may_decide, caller.has_review_audience) == (False, True)


async def test_only_a_listed_client_may_leave_out_the_audience():
    listing = authenticator(jwt_clients="agent", review_clients="inbox")
    for client in ("agent", "inbox"):
        assert await refusal_of(listing.from_token(signed(aud=None, client_id=client))) is None
    for claims in ({}, {"aud": None}, {"cid": "other"}, {"cid": "agent", "aud": "other"}):
        assert await refusal_of(listing.from_token(signed(**claims))) is Refusal.INVALID_TOKEN
    unlisted = authenticator(review_clients="inbox").from_token(signed(aud=None, azp="inbox"))
    assert await refusal_of(unlisted) is Refusal.INVALID_TOKEN


async def test_the_command_signs_for_the_right_client():
    settings = IdentitySettings(jwt_secret=SECRET, jwt_clients="agent", review_clients="inbox")
    for for_reviews in (False, True):
        token = mint_token(settings, "alice", for_reviews=for_reviews)
        assert (await Authenticator(settings).from_token(token)).may_decide is for_reviews


async def test_a_providers_clock_may_be_a_minute_ahead():
    for seconds, refusal in ((60, None), (90, Refusal.INVALID_TOKEN)):
        token = signed(nbf=int(time.time()) + seconds)
        assert await refusal_of(authenticator().from_token(token)) is refusal


@pytest.mark.parametrize(
    ("claims", "name"),
    [
        ({}, None),
        ({"name": " Ann\n Lee ", "email": "ann@example.org"}, "Ann Lee"),
        ({"name": " ", "preferred_username": 7, "email": "ann@example.org"}, "ann@example.org"),
        ({"name": "é" * 101}, "é" * 100),
        ({"name": "a\0b\ud800"}, "a?b?"),
    ],
    ids=range(5),
)
async def test_a_name_is_short_text_that_can_be_stored(claims, name):
    assert (await authenticator().from_token(signed(**claims))).name == name


class Provider:
    def __init__(self):
        self.published = {}
        self.fetches = 0
        self.answering = asyncio.Event()
        self.answering.set()

    def add_key(self, kid, algorithm="ES256"):
        key = ec.generate_private_key(ec.SECP256R1())
        if algorithm == "RS256":
            key = rsa.generate_private_key(65537, 2048)
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
        self.published[kid] = public | {"kid": kid}
        return lambda **claims: signed(key, algorithm, kid, iss="ours", **claims)

    async def keys(self, _):
        self.fetches += 1
        await self.answering.wait()
        return JSONResponse({"keys": list(self.published.values())})

    def authenticator(self, **settings):
        return authenticator(jwt_secret=None, jwks_url=self.url, jwt_issuer="ours", **settings)


@pytest.fixture
async def provider(serve):
    provider = Provider()
    provider.url = await serve(Starlette(routes=[Route("/", provider.keys)]))
    yield provider
    provider.answering.set()


async def test_keys_are_fetched_once_and_again_at_rotation(provider):
    checker, old = provider.authenticator(), provider.add_key("old", "RS256")
    callers = await asyncio.gather(*(checker.from_token(old(sub=f"u{n}")) for n in range(20)))
    assert [caller.user_id for caller in callers] == [f"u{n}" for n in range(20)]
    assert provider.fetches == 1

    new = provider.add_key("new")
    del provider.published["old"]
    assert (await checker.from_token(new())).user_id == "alice"
    assert await refusal_of(checker.from_token(old(sub="late"))) is Refusal.INVALID_TOKEN


async def test_made_up_key_ids_share_one_fetch(provider):
    checker = provider.authenticator()
    await checker.from_token(provider.add_key("real")())
    forged = [Provider().add_key(f"made-up-{n}")() for n in range(30)]
    refusals = await asyncio.gather(*(refusal_of(checker.from_token(each)) for each in forged))
    assert set(refusals) == {Refusal.INVALID_TOKEN}
    assert provider.fetches == 2


async def test_a_hanging_provider_delays_no_known_key(provider):
    checker, sign = provider.authenticator(jwks_max_age=0.001), provider.add_key("one")
    await checker.from_token(sign())
    provider.answering.clear()

    async def refresh_is_hanging():
        await checker.check()
        return provider.fetches == 2

    await eventually(refresh_is_hanging)
    with pytest.raises(StopIteration) as finished_without_waiting:
        checker.from_token(sign(sub="bob")).send(None)
    assert finished_without_waiting.value.value.user_id == "bob"


async def test_a_shared_secret_in_the_key_set_signs_nothing(provider):
    provider.add_key("real")
    secret = jwt.get_algorithm_by_name("HS256").to_jwk(SECRET.encode(), as_dict=True)
    provider.published["shared"] = secret | {"kid": "shared"}
    checker = provider.authenticator()
    for kid in ("shared", "real"):
        forged = signed(kid=kid, iss="ours")
        assert await refusal_of(checker.from_token(forged)) is Refusal.INVALID_TOKEN


async def test_an_absent_provider_is_an_outage_not_a_bad_token(provider, serve):
    token = provider.add_key("one")()
    await serve.stop(provider.url)
    with pytest.raises(Unavailable, match="JWKS"):
        await provider.authenticator().from_token(token)
