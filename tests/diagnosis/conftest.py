import re

import pytest

# What differs between runs, computers and versions of OpenSSH, in the order of replacement.
VARYING = [
    (r"/tmp/pulumi-ssh-lab-\w+/([a-z]+)-\d+", r"/<\1>"),
    (r"SHA256:[\w+/]{43}", "SHA256:<fingerprint>"),
    (r"(SSH-2\.0-)?OpenSSH_[\w.]+( (Debian|Ubuntu)-[\w.+~]+)?", "<OpenSSH version>"),
    (r"(after|waiting) \d+ s", r"\1 <n> s"),
    (r"\d+ at (?=[a-z])", "<n> at "),
    (r"(resolver says:) .*", r"\1 <reason>"),
]


@pytest.fixture
def hang_up():
    """A command that kills its sshd. It awaits our EOF, since unread input would cause a reset."""
    return "cat; kill -9 $PPID"


@pytest.fixture
def stable(lab, shared_lab):
    """Takes out of a message whatever varies. Addresses are numbered as they appear."""

    def normalise(message):
        addresses = dict.fromkeys(re.findall(r"\b127(?:\.\d+){3}\b", message))
        for number, address in enumerate(addresses, 1):
            message = re.sub(rf"{re.escape(address)}\b", f"<address {number}>", message)
        for pattern, replacement in VARYING:
            message = re.sub(pattern, replacement, message)
        return re.sub(rf"\b({lab.port}|{shared_lab.port})\b", "<port>", message)

    return normalise


@pytest.fixture
def pinned(snapshot, stable):
    """Compares a whole message with its snapshot."""

    def compare(message):
        assert stable(message) == snapshot

    return compare
