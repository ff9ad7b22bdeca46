"""Ed25519. One verifier serves everywhere, because libraries disagree about unusual keys."""

import secrets
from collections.abc import Callable

from nacl.bindings import crypto_sign, crypto_sign_open, crypto_sign_seed_keypair
from nacl.exceptions import BadSignatureError

KEY_BYTES, SIGNATURE_BYTES = 32, 64

Verify = Callable[[bytes, bytes, bytes], bool]


class Signer:
    """A private key, from a 32-byte seed or at random. `public` is its owner's identity."""

    def __init__(self, seed: bytes | None = None) -> None:
        self.seed = secrets.token_bytes(KEY_BYTES) if seed is None else seed
        self.public, self._private = crypto_sign_seed_keypair(self.seed)

    def sign(self, message: bytes) -> bytes:
        return crypto_sign(message, self._private)[:SIGNATURE_BYTES]


def verify(public: bytes, message: bytes, signature: bytes) -> bool:
    if len(public) != KEY_BYTES or len(signature) != SIGNATURE_BYTES:
        return False
    try:
        crypto_sign_open(signature + message, public)
    except BadSignatureError:
        return False
    return True
