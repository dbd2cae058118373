"""The examples of docs/audit.md and docs/notifications.md, run as they are written."""

import json
import os
import sys
from pathlib import Path

from delivery_receivers import SECRET, Desk, Mailbox
from handrail_review.app import create_app
from handrail_review.audit.keys import new_key
from handrail_review.settings import ReviewSettings
from tests.harness import eventually, free_port
from tests.harness.manual import examples_in


async def test_a_refund_is_announced_audited_and_verified(
    environment, serve, token, run, monkeypatch, capsys
):
    mailbox, receiver_url = Mailbox(), f"http://127.0.0.1:{free_port()}/"
    async with mailbox.listening() as mail_url:
        variables = {
            "WEBHOOK_URL": receiver_url,
            "WEBHOOK_SECRET": SECRET,
            "FINANCE_MAIL_URL": mail_url,
            "HANDRAIL_AUDIT_KEY": new_key(),
            "HANDRAIL_USER": "alice",
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        receiver = {}
        exec(*examples_in("notifications.md", "python"), receiver)
        await serve(receiver["app"], at=receiver_url)
        Path("handrail.toml").write_text(*examples_in("notifications.md", "toml"))
        app = create_app(ReviewSettings.from_environment())
        url = await serve(app, at=environment["HANDRAIL_REVIEW_URL"])
        desk = Desk(url, environment["HANDRAIL_SERVICE_KEY"], token)

        review = await desk.request("refund-1", {"amount": 900}, editable=True)
        decided = await desk.vote(review, "bob", reviewed_data={"amount": 2**64})
        await eventually(lambda: any("Approved" in mail["Subject"] for mail in mailbox.mails))
        await eventually(lambda: f"decided {url}/reviews/refund-1" in capsys.readouterr().out)

    shell = await run("sh", "-ec", "".join(examples_in("audit.md", "sh")))
    assert shell.stdout.count("Verified 4 records") == 2
    own_verifier = await run(sys.executable, "-c", *examples_in("audit.md", "python"))
    assert own_verifier.stdout == "4 records verified\n"

    lines = map(json.loads, Path("audit.jsonl").read_text().splitlines())
    trail = [line["record"] for line in lines if line["type"] == "record"]
    assert [(r["event"], r["actor"], r["policy"], r["digest"]) for r in trail] == [
        ("requested", "service", "refunds", review["digest"]),
        ("edited", "user:bob", "refunds", decided["digest"]),
        ("voted", "user:bob", "refunds", decided["digest"]),
        ("decided", "user:bob", "refunds", decided["digest"]),
    ]
    assert [r["details"]["payload"]["amount"] for r in trail[:2]] == [900, 2**64]
