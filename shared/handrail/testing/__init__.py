"""Test an agent with no server.

with handrail.testing.Fake(tools=[refund]) as fake:
    fake.on("refund").approve(edit={"order": "A-17", "amount": 40})
    my_agent()
assert fake.calls[0].arguments["amount"] == 40
"""

from handrail.testing.calls import Call
from handrail.testing.fake import Fake, Script
from handrail.testing.script import ScriptError

__all__ = ["Call", "Fake", "Script", "ScriptError"]
