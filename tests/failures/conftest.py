"""Each fault is staged once: its whole message is compared, and then its hint is followed."""

import re

import pytest
from lab.relay import Relay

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
    """Compares a whole message with its snapshot. Each mask is a pattern and its replacement."""

    def compare(message, *masks):
        shown = stable(message)
        for pattern, replacement in masks:
            shown = re.sub(pattern, replacement, shown)
        assert shown == snapshot
        return message

    return compare


@pytest.fixture
def follow(request, pinned):
    """Checks the message and hint that `wrong` gets, does `fix`, and checks that `right` gets in.

    `inputs` go with both attempts, and `then` replaces some of them in the second. With `pin=False`
    only the hint is checked, for a message whose details depend on timing or on a system's words.
    The test's `workstation` is used if it has one.
    """
    has_both_clients = "workstation" in request.fixturenames
    computer = request.getfixturevalue("workstation" if has_both_clients else "builtin")

    def follow(hint, wrong, right=None, *, fix=tuple, then=None, pin=True, masks=(), **inputs):
        message = computer.failure(wrong, **inputs)
        if pin:
            pinned(message, *masks)
        if hint:
            hint.is_in(message)
        fix()
        assert computer.attempt(right or wrong, **inputs | (then or {}))["ready"]
        return message

    return follow


@pytest.fixture
def relay(lab, target):
    return Relay(lab, target)
