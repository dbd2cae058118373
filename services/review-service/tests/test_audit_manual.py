"""The manual's examples of the audit log and of notifications, run as they are written."""

import json
import sys
from pathlib import Path

from delivery_receivers import SECRET, Mailbox
from handrail_review.audit.keys import new_key
from tests.harness import eventually, free_port
from tests.harness.manual import examples_in


async def test_a_refund_is_announced_audited_and_verified(
    environment, open_desk, serve, prints, run, monkeypatch, capsys
):
    mailbox, receiver_url = Mailbox(), f"http://127.0.0.1:{free_port()}/"
    async with mailbox.listening() as mail_url:
        variables = {
            "WEBHOOK_URL": receiver_url,
            "WEBHOOK_SECRET": SECRET,
            "FINANCE_MAIL_URL": mail_url,
            "HANDRAIL_AUDIT_KEY": new_key(),
            "HANDRAIL_USER": "alice",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        receiver = {}
        exec(*examples_in("notifications.md", "python"), receiver)
        await serve(receiver["app"], at=receiver_url)
        [config] = examples_in("notifications.md", "toml")
        desk = await open_desk(
            config, at=environment["HANDRAIL_REVIEW_URL"], audit_key=variables["HANDRAIL_AUDIT_KEY"]
        )

        review = await desk.refund("refund-1", 900)
        decided = await desk.vote("fay", "refund-1", reviewed_data={"amount": 2**64})
        await eventually(lambda: any("Approved" in mail["Subject"] for mail in mailbox.mails))
        await eventually(lambda: f"decided {desk.url}/reviews/refund-1" in capsys.readouterr().out)

    printed = await prints("".join(examples_in("audit.md", "sh")), desk)
    assert printed.count("Verified 4 records") == 2
    own_verifier = await run(sys.executable, "-c", *examples_in("audit.md", "python"))
    assert own_verifier.stdout == "4 records verified, of which 0 are erased\n"

    lines = [json.loads(line) for line in Path("audit.jsonl").read_text().splitlines()]
    contents = {line["seq"]: line["content"] for line in lines if line["type"] == "content"}
    trail = [line["record"] | contents[line["seq"]] for line in lines if line["type"] == "record"]
    assert [(r["event"], r["actor"], r["policy"], r["digest"]) for r in trail] == [
        ("requested", "service", "refunds", review["digest"]),
        ("edited", "user:fay", "refunds", decided["digest"]),
        ("voted", "user:fay", "refunds", decided["digest"]),
        ("decided", "user:fay", "refunds", decided["digest"]),
    ]
    assert [r["details"]["payload"]["amount"] for r in trail[:2]] == [900, 2**64]


async def test_the_manuals_verifier_agrees_with_ours_on_both_formats(run):
    async def verdict(lines):
        Path("audit.jsonl").write_bytes(b"".join(lines))
        Path("audit.pub").write_text(json.loads(lines[-1])["key"])
        done = await run(sys.executable, "-c", *examples_in("audit.md", "python"), check=False)
        return (done.stdout + done.stderr).splitlines()[-1]

    first, second = (
        Path(__file__).with_name(f"audit-export-v{n}.jsonl").read_bytes().splitlines(keepends=True)
        for n in (1, 2)
    )
    assert await verdict(first) == "3 records verified, of which 0 are erased"
    assert await verdict(second) == "7 records verified, of which 3 are erased"
    changed = [line.replace(b'"amount":20', b'"amount":21') for line in second]
    assert await verdict(changed) == "The content of record 5 was changed"
    assert "no erasure" in await verdict([x for x in second if b'"type":"content"' not in x])
    assert "InvalidSignature" in await verdict([x for x in second if b'"event":"erased"' not in x])
