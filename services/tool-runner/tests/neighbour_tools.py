"""A tool that is costly to check."""

from handrail.tools import BaseTool


class Tag(BaseTool):
    name = "tag"
    description = "Tag things."
    parameters = {
        "type": "object",
        "properties": {
            "word": {"type": "string", "pattern": "^(a+)+$"},
            "things": {"type": "array", "uniqueItems": True},
        },
    }

    async def _execute(self, user_id, session, **kwargs):
        return "tagged"
