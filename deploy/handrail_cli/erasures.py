"""The review service's routes for erasures, as methods."""

from typing import Any

from handrail.models import Erasure, ErasureRequest
from handrail.rest import path_segment
from handrail_cli.agents import AgentsClient, checked

_PATH = "/api/erasures"


class ErasuresClient(AgentsClient):
    async def begin(self, **fields: Any) -> Erasure:
        body = checked(ErasureRequest, fields)
        return Erasure.model_validate(await self._request("POST", _PATH, body))

    async def get(self, erasure_id: str) -> Erasure:
        answer = await self._request("GET", f"{_PATH}/{path_segment(erasure_id)}")
        return Erasure.model_validate(answer)

    async def newest(self, limit: int) -> list[Erasure]:
        return await self._list(Erasure, _PATH, limit)
