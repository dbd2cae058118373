from handrail.models import ToolResponseBase
from handrail.tools import tool

PNG = "iVBORw0KGgo="


@tool(read_only=True)
def photo() -> ToolResponseBase:
    """Take a photograph, with its sound."""
    attachments = [
        {"type": "image", "data": PNG, "mimeType": "image/png"},
        {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"},
    ]
    return ToolResponseBase(type="result", message="Taken", attachments=attachments, photons=2.5e18)
