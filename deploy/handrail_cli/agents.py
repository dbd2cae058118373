"""The review service's routes for agents, keys and stops, as methods."""

from datetime import UTC, datetime
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from handrail import errors
from handrail.models import AgentActivity, Key, KeyRequest, NewKey, Stop, StopRequest
from handrail.models.agents import KEY_PREFIX, STOP_FIELDS
from handrail.rest import RestClient, path_segment

_PAGE = 100

Model = TypeVar("Model", bound=BaseModel)


class AgentsClient(RestClient):
    _service = "The review service"
    _url_variable = "HANDRAIL_REVIEW_URL"

    async def agents(self, limit: int) -> list[AgentActivity]:
        return await self._list(AgentActivity, "/api/agents", limit)

    async def create_key(self, **fields: Any) -> NewKey:
        body = checked(KeyRequest, fields)
        return NewKey.model_validate(await self._request("POST", "/api/keys", body))

    async def keys(self, limit: int, agent: str | None = None) -> list[Key]:
        return await self._list(Key, "/api/keys", limit, agent=agent)

    async def own_key(self) -> Key:
        return Key.model_validate(await self._request("GET", "/api/keys/self"))

    async def revoke_key(self, key_id: str) -> Key:
        if key_id.startswith(KEY_PREFIX):  # In a path, it would reach a proxy's log.
            raise errors.InvalidData(
                "That is a key, not its id. `handrail doctor` prints the id of HANDRAIL_KEY."
            )
        answer = await self._request("DELETE", f"/api/keys/{path_segment(key_id)}")
        return Key.model_validate(answer)

    async def create_stop(self, **fields: Any) -> Stop:
        body = checked(StopRequest, fields)
        return Stop.model_validate(await self._request("POST", "/api/stops", body))

    async def knows(self, agent: str) -> bool:
        """Whether the caller can see a key or a run of an agent with exactly this name."""
        for path in ("/api/keys", "/api/runs"):
            if (await self._request("GET", path, None, {"agent": agent, "limit": 1}))["items"]:
                return True
        return False

    async def stops(self, limit: int) -> list[Stop]:
        return await self._list(Stop, "/api/stops", limit)

    async def lift_stop(self, stop_id: str) -> Stop:
        answer = await self._request("DELETE", f"/api/stops/{path_segment(stop_id)}")
        return Stop.model_validate(answer)

    async def _list(self, model: type[Model], path: str, limit: int, **query: Any) -> list[Model]:
        """More than `limit`, if there are more."""
        found: list[Model] = []
        while len(found) <= limit:
            page = await self._request("GET", path, None, query | {"limit": _PAGE})
            found += map(model.model_validate, page["items"])
            if not page["next_cursor"]:
                break
            query["cursor"] = page["next_cursor"]
        return found


def checked(model: type[Model], fields: dict[str, Any]) -> Model:
    try:
        return model(**fields)
    except ValidationError as error:
        raise errors.InvalidData(errors.explain(error)) from None


def state_of(key: Key) -> str:
    if key.revoked_at:
        return "revoked"
    return "expired" if key.expires_at and key.expires_at <= datetime.now(UTC) else "active"


def covered_by(stop: Stop) -> str:
    labels = zip(("agent", "node", "user", "run"), STOP_FIELDS, strict=True)
    parts = [f"{label} {value}" for label, field in labels if (value := getattr(stop, field))]
    return ", ".join(parts) or "everything"
