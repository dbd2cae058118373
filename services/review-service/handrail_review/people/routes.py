"""The routes of people, and of delegations."""

from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from handrail.models.people import (
    ChannelRequest,
    Delegation,
    DelegationPage,
    DelegationRequest,
    Names,
    NamesRequest,
    PersonPage,
    Profile,
)
from handrail_review.people.commands import Delegations, People
from handrail_service.identity.callers import Caller, Kind
from handrail_service.web.queries import PageQuery
from handrail_service.web.routes import route


class DelegationQuery(PageQuery, use_attribute_docstrings=True):
    all: bool = False
    """For admins and auditors: everyone's."""


@dataclass(frozen=True)
class PeopleRoutes:
    people: People

    @route("PUT", "/api/people/self", allow=Kind.USER)
    async def introduce_self(self, caller: Caller, request: Request) -> Profile:
        """Remember the caller as their token describes them, as signing in to the inbox does."""
        _, _, token = request.headers["authorization"].partition(" ")
        return await self.people.introduce(caller, token.strip())

    @route("GET", "/api/people/self", allow=Kind.USER, errors=(404,))
    async def get_profile(self, caller: Caller) -> Profile:
        """What is remembered of the caller."""
        return await self.people.profile(caller)

    @route("PUT", "/api/people/self/channel", allow=Kind.USER, errors=(404, 409))
    async def choose_channel(self, caller: Caller, body: ChannelRequest) -> Profile:
        """Choose how to be told of reviews."""
        return await self.people.choose(caller, body.channel)

    @route("POST", "/api/people/names", allow=Kind.USER)
    async def look_up_names(self, caller: Caller, body: NamesRequest) -> Names:
        """The names of these users. Someone whom no policy asks gets only their own."""
        return Names(names=await self.people.names(caller, body.ids))

    @route("GET", "/api/people", allow=Kind.ADMIN)
    async def list_people(self, query: PageQuery) -> PersonPage:
        """Everyone who has signed in, newcomers first."""
        page = await self.people.page(query.cursor, query.limit)
        return PersonPage(items=page.items, next_cursor=page.next_cursor)

    @route("DELETE", "/api/people/{id}", allow=Kind.ADMIN, status=204)
    async def delete_person(self, caller: Caller, id: str) -> Response:
        """Forget a person, and end their Slack link, delegations and standing approvals."""
        await self.people.delete(caller, id)
        return Response(status_code=204)


@dataclass(frozen=True)
class DelegationRoutes:
    delegations: Delegations

    @route("POST", "/api/delegations", allow=Kind.USER, status=201, errors=(409,))
    async def create_delegation(self, caller: Caller, body: DelegationRequest) -> Delegation:
        """Let a deputy vote in the caller's place, under the policies that allow it."""
        return await self.delegations.create(caller, body)

    @route("GET", "/api/delegations", allow=Kind.USER)
    async def list_delegations(self, caller: Caller, query: DelegationQuery) -> DelegationPage:
        """Those in force that the caller gave or holds, newest first."""
        page = await self.delegations.page(caller, query.all, query.cursor, query.limit)
        return DelegationPage(items=page.items, next_cursor=page.next_cursor)

    @route("DELETE", "/api/delegations/{id}", allow=Kind.USER, status=204)
    async def end_delegation(self, caller: Caller, id: str) -> Response:
        """End a delegation. Votes that the deputy has cast stand."""
        await self.delegations.end(caller, id)
        return Response(status_code=204)
