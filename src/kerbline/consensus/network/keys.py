"""Private key files, and the self-signed certificates by which members know each other."""

import os
import ssl
from base64 import b64decode, b64encode
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from kerbline.errors import InputError
from kerbline.ledger.signing import Signer


def create(path: Path) -> str:
    """Write a new key with its certificate, never over another. Returns the certificate."""
    key = Ed25519PrivateKey.generate()
    public = key.public_key()
    name = x509.Name.from_rfc4514_string(f"CN={public.public_bytes_raw().hex()}")
    always = datetime(2000, 1, 1), datetime(9999, 12, 31)  # trust is by membership, not by date
    certificate = (
        x509.CertificateBuilder(name, name, public, x509.random_serial_number(), *always)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, None)
    )
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        file.write(certificate.public_bytes(Encoding.PEM))
        file.flush()
        os.fsync(file)
    return b64encode(certificate.public_bytes(Encoding.DER)).decode()


def load(path: Path, certificate: str) -> Signer:
    try:
        if path.stat().st_mode & 0o077:
            raise InputError(f"Others can read the private key {path}. Run chmod 600 on it.")
        pem = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the private key {path}: {error.strerror}.") from None
    try:
        key = serialization.load_pem_private_key(pem, None)
        own = x509.load_pem_x509_certificate(pem).public_key()
    except (TypeError, ValueError):
        raise InputError(f"The private key {path} is damaged.") from None
    if isinstance(key, Ed25519PrivateKey) and key.public_key() == own:
        signer = Signer(key.private_bytes_raw())
        if signer.public == public_key(certificate):
            return signer
    raise InputError(f"{path} is not the key that cluster.toml names for it.")


def public_key(certificate: str) -> bytes:
    key = x509.load_der_x509_certificate(b64decode(certificate)).public_key()
    if not isinstance(key, Ed25519PublicKey):
        raise ValueError("it is not for an Ed25519 key")
    return key.public_bytes_raw()


def tls(path: Path, trusted: Iterable[str], *, server: bool = False) -> ssl.SSLContext:
    """Mutual TLS 1.3 that trusts these certificates and nothing else."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(path)
    context.load_verify_locations(cadata=b"".join(map(b64decode, trusted)))
    return context
