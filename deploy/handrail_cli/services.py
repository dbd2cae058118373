"""The three services, as the command line names them."""

from typing import NamedTuple


class ServiceKind(NamedTuple):
    package: str
    port: int
    url_setting: str
    url_pattern: str = "http://{host}:{port}"

    def address(self, host: str, port: int) -> str:
        return self.url_pattern.format(host=host, port=port)


SERVICES = {
    "gateway": ServiceKind(
        "handrail_gateway", 8001, "HANDRAIL_GATEWAY_URL", "ws://{host}:{port}/ws"
    ),
    "review": ServiceKind("handrail_review", 8006, "HANDRAIL_REVIEW_URL"),
    "tools": ServiceKind("handrail_tools", 8007, "HANDRAIL_TOOLS_URL"),
}

PACKAGES_WITH_SCHEMA = ("handrail_review", "handrail_tools")
