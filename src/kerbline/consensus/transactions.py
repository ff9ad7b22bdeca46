"""A transaction is plain bytes: signature, client's key, nonce, then the payload."""

from hashlib import sha256

from kerbline.ledger import signing
from kerbline.ledger.signing import KEY_BYTES, SIGNATURE_BYTES

NONCE_BYTES = 16
HEADER_BYTES = SIGNATURE_BYTES + KEY_BYTES + NONCE_BYTES
_DOMAIN = b"kerbline transaction\0"


def create(signer: signing.Signer, nonce: int, payload: bytes) -> bytes:
    """The same client, nonce and payload make the same transaction, which commits only once."""
    content = signer.public + nonce.to_bytes(NONCE_BYTES) + payload
    return signer.sign(_DOMAIN + sha256(content).digest()) + content


def identify(transaction: bytes) -> bytes:
    return sha256(transaction[SIGNATURE_BYTES:]).digest()


def client(transaction: bytes) -> bytes:
    return transaction[SIGNATURE_BYTES : SIGNATURE_BYTES + KEY_BYTES]


def payload(transaction: bytes) -> bytes:
    return transaction[HEADER_BYTES:]


def is_authentic(
    transaction: bytes, transaction_id: bytes, verify: signing.Verify = signing.verify
) -> bool:
    return len(transaction) >= HEADER_BYTES and verify(
        client(transaction), _DOMAIN + transaction_id, transaction[:SIGNATURE_BYTES]
    )
