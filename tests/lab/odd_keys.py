"""Private keys from given numbers, which no key generator would choose."""

import base64
import math
import random
from pathlib import Path

CURVES = {256: "06082a8648ce3d030107", 384: "06052b81040022", 521: "06052b81040023"}


def _der(tag: int, body: bytes) -> bytes:
    size = len(body).to_bytes(2).lstrip(b"\0")
    return bytes([tag]) + (size if len(body) < 128 else bytes([128 + len(size)]) + size) + body


def _integers(*numbers: int) -> bytes:
    return b"".join(_der(2, each.to_bytes(each.bit_length() // 8 + 1)) for each in numbers)


def _write(path: Path, label: str, body: bytes) -> Path:
    text = base64.encodebytes(_der(0x30, body)).decode()
    path.touch(mode=0o600)
    path.write_text(f"-----BEGIN {label}-----\n{text}-----END {label}-----\n")
    return path


def prime(bits: int, chance: random.Random) -> int:
    """With its top two bits set, so that a product has all the bits of its factors."""
    small = math.prod(range(3, 2000, 2))
    while True:
        number = chance.getrandbits(bits) | 3 << (bits - 2) | 1
        if math.gcd(number, small) == 1 and all(pow(b, number - 1, number) == 1 for b in (2, 3)):
            return number


def write_rsa(path: Path, p: int, q: int, exponent: int = 65537) -> Path:
    """PKCS#1. The exponent is raised to the next one that suits the primes."""
    order = math.lcm(p - 1, q - 1)
    while math.gcd(exponent, order) != 1:
        exponent += 2
    d = pow(exponent, -1, order)
    numbers = _integers(0, p * q, exponent, d, p, q, d % (p - 1), d % (q - 1), pow(q, -1, p))
    return _write(path, "RSA PRIVATE KEY", numbers)


def write_ecdsa(path: Path, curve: int, scalar: int) -> Path:
    """SEC1, without the optional public key."""
    body = _integers(1) + _der(4, scalar.to_bytes((curve + 7) // 8))
    return _write(path, "EC PRIVATE KEY", body + _der(0xA0, bytes.fromhex(CURVES[curve])))


def write_ed25519(path: Path, seed: bytes) -> Path:
    """PKCS#8."""
    body = _integers(0) + _der(0x30, bytes.fromhex("06032b6570")) + _der(4, _der(4, seed))
    return _write(path, "PRIVATE KEY", body)
