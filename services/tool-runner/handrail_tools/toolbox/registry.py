"""The tools on offer, which come and go as their sources do."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from handrail.errors import ConfigurationError
from handrail.schemas.references import Schema
from handrail.tools import BaseTool
from handrail_service.policy_checks.globs import Globs
from handrail_service.policy_checks.outlines import Outline

# Were collecting a reviewed call's result itself reviewed, no result could ever be collected.
NEVER_REVIEWED = "get_operation"
MCP_SOURCE = "mcp."
BUILT_IN = "the built-in tools"


@dataclass(frozen=True, slots=True)
class Offer:
    """A tool, and the terms on which it runs here."""

    tool: BaseTool
    source: str
    named_by_policy: bool
    available: bool = True
    is_public: bool = False
    """Whether `public_tools` names it."""
    needs_person: bool = False
    """The policies have a mistake that may concern it, so nothing else may approve its calls."""

    @property
    def reviewed(self) -> bool:
        return self.named_by_policy or self.needs_person or self.tool.requires_review

    @property
    def needs_auth(self) -> bool:
        return self.named_by_policy or self.needs_person or self.tool._needs_sign_in

    @property
    def is_stored(self) -> bool:
        """Whether a signed-in user's call is kept as an operation."""
        return self.reviewed or self.tool.is_long_running or not self.tool.read_only


class Registry:
    def __init__(self) -> None:
        self.heard_outlines: Sequence[Outline] = ()
        """Those of the review service's file."""
        self._heard_globs: Sequence[str] = ()
        self._own = self._heard = self._public = self._for_people = Globs()
        self._offers: dict[str, Offer] = {}
        self._absences: dict[str, str | None] = {}
        self._listeners: list[Callable[[], None]] = []
        self._slow_sources: list[Callable[[str | None], Awaitable[None]]] = []

    def get(self, name: str) -> Offer | None:
        return self._offers.get(name)

    async def get_once_started(self, name: str) -> Offer | None:
        """As `get`, after a brief wait if the tool's source is still starting."""
        if name not in self._offers:
            await self.settled(name)
        return self.get(name)

    def offers(self) -> list[Offer]:
        """By name, so that a prompt which lists them stays the same."""
        return [self._offers[name] for name in sorted(self._offers)]

    def parameters(self) -> dict[str, Schema]:
        """Of each tool that the file brings."""
        offers = self._offers.items()
        return {name: each.tool.parameters for name, each in offers if each.source != BUILT_IN}

    def put(self, source: str, tools: Iterable[BaseTool]) -> None:
        """Make `tools` all that `source` offers. A `ConfigurationError` changes nothing."""
        offers = {name: each for name, each in self._offers.items() if each.source != source}
        for tool in tools:
            tool._check_definition()
            if other := offers.get(tool.name):
                raise ConfigurationError(
                    f"Two tools are named {tool.name!r}: in {other.source} and in {source}"
                )
            offers[tool.name] = self._on_terms(Offer(tool, source, False))
            if offers[tool.name].reviewed:
                tool._check_reviewable()
        self._become(offers)

    def name_also(self, globs: Sequence[str], outlines: Sequence[Outline] = ()) -> None:
        """Take the nodes that the review service's policies name, as our own file may be older."""
        # They come with every change of the stops, usually unchanged.
        if (globs, outlines) != (self._heard_globs, self.heard_outlines):
            self._heard, self._heard_globs, self.heard_outlines = Globs(globs), globs, outlines
            self._name_again()

    def name_own(self, globs: Sequence[str], public: Sequence[str] = ()) -> None:
        """Take what our own file now names. A `ConfigurationError` changes nothing."""
        own = Globs(globs)
        for name, offer in self._offers.items():
            if name != NEVER_REVIEWED and name in own:
                offer.tool._check_reviewable()
        self._own, self._public = own, Globs(public)
        self._name_again()

    def leave_to_people(self, globs: Iterable[str]) -> None:
        if (for_people := Globs(globs)) != self._for_people:
            self._for_people = for_people
            self._name_again()

    def _name_again(self) -> None:
        self._become({name: self._on_terms(each) for name, each in self._offers.items()})

    def _on_terms(self, offer: Offer) -> Offer:
        name = offer.tool.name
        return replace(
            offer,
            named_by_policy=self._is_named_by_policy(name),
            is_public=name in self._public,
            needs_person=name in self._for_people,
        )

    def mark_away(self, source: str) -> None:
        """Keep `source`'s tools listed, but dispatch none until its next `put`."""
        own = [(n, each) for n, each in self._offers.items() if each.source == source]
        if away := {name: replace(each, available=False) for name, each in own if each.available}:
            self._become(self._offers | away)

    def explain_absence(self, prefix: str, why: str | None) -> None:
        """Say why tools whose names start with `prefix` are not listed; None once they are."""
        self._absences[prefix] = why

    def absence_of(self, name: str) -> str | None:
        return next((why for start, why in self._absences.items() if name.startswith(start)), None)

    def expect(self, has_started: Callable[[str | None], Awaitable[None]]) -> None:
        self._slow_sources.append(has_started)

    async def settled(self, name: str | None = None) -> None:
        """Wait briefly for sources that are still starting: that of the tool `name`, or all."""
        for has_started in self._slow_sources:
            await has_started(name)

    def on_change(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def _become(self, offers: dict[str, Offer]) -> None:
        self._offers = offers
        for listener in self._listeners:
            listener()

    def _is_named_by_policy(self, name: str) -> bool:
        return name != NEVER_REVIEWED and (name in self._own or name in self._heard)
