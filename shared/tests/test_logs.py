from base64 import b64encode

from handrail_service.process.concealment import REDACTED, concealing
from handrail_service.process.logs import redact


def test_credentials_are_kept_out_of_logs(token):
    line = f'"WebSocket /ws?token=opaque&a=1" amqp://user:hunter2@host/ bad {token()}'
    assert (
        redact(line)
        == '"WebSocket /ws?token=[redacted]&a=1" amqp://[redacted]@host/ bad [redacted]'
    )


def test_a_users_token_is_known_in_base64_after_any_name():
    token = "ya29.a0AfH6SMB-of-one-user"
    with concealing(token):
        for name in ("al", "bob", "carl"):
            said = redact(b64encode(f"user={name}\1auth=Bearer {token}\1\1".encode()).decode())
            assert REDACTED in said and len(said) < 50
