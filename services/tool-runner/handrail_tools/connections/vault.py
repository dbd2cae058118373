"""Encrypting what the database must not hold in clear."""

import hmac
import os
from collections.abc import Sequence
from typing import TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from handrail import jsontext
from handrail_tools.connections.account import Secret

_ID_BYTES, _NONCE_BYTES = 8, 12

S = TypeVar("S", bound=Secret)


class Vault:
    """The first key seals, and any opens. What is sealed starts with its key's id.

    It opens only in the `place` that it was sealed for, so one user's row is no use in another's.
    """

    def __init__(self, keys: Sequence[str]) -> None:
        self._ciphers = {
            _derived(key, b"id")[:_ID_BYTES]: AESGCM(_derived(key, b"cipher")) for key in keys
        }
        self.key_ids = list(self._ciphers)

    def seal(self, secret: Secret, *place: str) -> bytes:
        key_id, nonce = self.key_ids[0], os.urandom(_NONCE_BYTES)
        plain = secret.model_dump_json().encode()
        return key_id + nonce + self._ciphers[key_id].encrypt(nonce, plain, jsontext.dumps(place))

    def open(self, kind: type[S], sealed: bytes, *place: str) -> S | None:
        """None if its key has gone, or it has been tampered with."""
        key_id, rest = sealed[:_ID_BYTES], sealed[_ID_BYTES:]
        nonce, text = rest[:_NONCE_BYTES], rest[_NONCE_BYTES:]
        try:
            plain = self._ciphers[key_id].decrypt(nonce, text, jsontext.dumps(place))
        except (KeyError, ValueError, InvalidTag):
            return None
        return kind.model_validate_json(plain)


def _derived(key: str, purpose: bytes) -> bytes:
    return hmac.digest(key.encode(), b"handrail connections " + purpose, "sha256")
