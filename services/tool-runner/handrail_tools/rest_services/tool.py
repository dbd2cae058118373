"""An operation of a REST service, as one of our tools."""

import re
from collections.abc import Sequence
from functools import partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2

from handrail import proxies
from handrail.errors import describe
from handrail.tools import ToolContext
from handrail.tools.arguments import Arguments
from handrail.tools.results import NotSent
from handrail_service.configuration.tables.tools import OpenApiTable
from handrail_service.process.fairness import off_the_loop
from handrail_tools.rest_services.answers import Answer, result_of
from handrail_tools.rest_services.operations import Operation
from handrail_tools.rest_services.requests import Request, request_for
from handrail_tools.toolbox.outside import NEVER_CONNECTED, OutsideTool

MAX_ANSWER_BYTES = 16 * 1024**2
SECONDS_TO_CONNECT = 10.0
_OF_A_SECRET = re.compile("auth|key|token|secret|cookie|password", re.IGNORECASE)
_USUAL_HEADERS = {
    "Accept": "application/json, */*;q=0.8",
    "Accept-Encoding": "identity",
    "User-Agent": "handrail",
}


class Service:
    def __init__(self, name: str, table: OpenApiTable, usual_timeout: float) -> None:
        self.name, self.table = name, table
        # Giving up before the tool's own time does, we still know that nothing was sent.
        seconds = min(SECONDS_TO_CONNECT, (table.timeout or usual_timeout) / 3)
        self.timeout = httpx2.Timeout(None, connect=seconds)
        address = urlsplit(table.url)
        given = [*table.headers.items(), *parse_qsl(address.query), ("password", address.password)]
        # A header's last word, since a service may quote a token without its `Bearer`.
        values = [
            value.rpartition(" ")[2] for key, value in given if value and _OF_A_SECRET.search(key)
        ]
        self.secrets = [each for each in values if len(each) >= 8]
        self._clients: dict[bool, httpx2.AsyncClient] = {}

    async def send(self, request: httpx2.Request, is_read_only: bool) -> Answer:
        """Once, and to no other address."""
        response = await self._client(is_read_only).send(request, stream=True)
        content, is_whole = bytearray(), False
        try:
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_ANSWER_BYTES:
                    break
            else:
                is_whole = True
        except httpx2.RequestError:
            pass  # The status has said what happened.
        finally:
            await response.aclose()
        return Answer(response.status_code, response.headers, bytes(content), is_whole)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    def _client(self, is_read_only: bool) -> httpx2.AsyncClient:
        if is_read_only not in self._clients:
            # A write gets a new connection: on one that the service has just closed, it would be
            # lost, and its outcome unknown. The slots limit how many there are.
            kept = 20 if is_read_only else 0
            self._clients[is_read_only] = proxies.http_client(
                self.table.url,
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=kept),
                # One user's cookie must not go with another's call.
                cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            )
        return self._clients[is_read_only]


class RestTool(OutsideTool):
    def __init__(
        self, service: Service, name: str, operation: Operation, other_paths: Sequence[str]
    ) -> None:
        super().__init__(service.name, name, service.table)
        self.description = operation.description
        self.parameters = operation.schema
        self._service, self._operation, self._other_paths = service, operation, other_paths

    def _validate_arguments(self, given: dict[str, Any]) -> Arguments:
        """Nobody is asked to review a call that could not be sent."""
        arguments = super()._validate_arguments(given)
        self._request_for(arguments)
        return arguments

    def _request_for(self, arguments: Arguments) -> Request:
        url = self._service.table.url
        return request_for(self._operation, arguments.values, url, self._other_paths)

    async def _dispatch_call(self, arguments: Arguments, context: ToolContext) -> object:
        service = self._service
        try:
            answer = await service.send(self._signed(arguments, context), self.read_only)
        except NEVER_CONNECTED as error:
            raise NotSent(f"{service.name} took no connection: {describe(error)}") from None
        except httpx2.RequestError as error:
            cause = f"{service.name} gave no answer ({type(error).__name__})"
            raise self._unanswered(cause) from None
        secrets = [*service.secrets, *filter(None, [context.access_token])]
        read = partial(result_of, answer, service.name, self.read_only, secrets)
        return await off_the_loop(len(answer.content), read)

    def _signed(self, arguments: Arguments, context: ToolContext) -> httpx2.Request:
        request = self._request_for(arguments)
        headers = httpx2.Headers(_USUAL_HEADERS)
        headers.update(request.headers)
        headers.update(self._service.table.headers)
        headers["Idempotency-Key"] = context.idempotency_key
        if self.connection:
            headers["Authorization"] = f"Bearer {context.access_token}"
        return httpx2.Request(
            self._operation.method,
            request.url,
            headers=headers,
            content=request.content,
            extensions={"timeout": self._service.timeout.as_dict()},
        )
