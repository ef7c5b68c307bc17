"""Private keys and user certificates that cannot be used."""

import base64
import shutil
import subprocess

import pytest
from lab.authority import Authority
from lab.hints import Hint
from lab.tools import NEW_OPENSSH, tool

PASSPHRASE = "open sesame"
MISSING_FILE = Hint("must be there on every machine")


def run(*command):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


@pytest.fixture
def key(lab, machine):
    key = lab.new_key("rsa", "-b", "2048")
    machine.accounts.authorize(key)
    return key


@pytest.mark.parametrize(
    ("hint", "mistake"),
    [
        (Hint("check that the variable, secret or file it comes from is set"), lambda key: " "),
        (Hint("give the whole text of an SSH key file"), lambda key: "hunter2"),
        (Hint("usually the file without `.pub`"), lambda key: key.public),
        (Hint("give the file's contents"), lambda key: "~/.ssh/id_ed25519"),
        (Hint("copy the whole file again"), lambda key: key.private[:200]),
    ],
    ids=lambda each: repr(each) if isinstance(each, Hint) else "",
)
def test_something_else_in_place_of_the_key(follow, target, hint, mistake):
    follow(hint, target.connection(privateKey=mistake(target.key)), target.connection())


@pytest.mark.parametrize("form", ["whole", "encoded", "wrapped", "body"])
def test_a_key_in_place_of_its_path_is_not_echoed(follow, target, form):
    key, move_it = target.key.private, Hint("put the key's text in `privateKey`")
    hint, text = {
        "whole": (move_it, key),
        "encoded": (MISSING_FILE, base64.b64encode(key.encode()).decode()),
        "wrapped": (move_it, base64.encodebytes(key.encode()).decode()),
        "body": (MISSING_FILE, "".join(key.splitlines()[1:-1])),
    }[form]
    wrong = target.connection(privateKey=None, privateKeyPath=text)
    masks = [("(?i)No such file or directory|File name too long", "<reason>")]
    assert text[100:130] not in follow(hint, wrong, target.connection(), masks=masks)


def test_a_key_file_that_this_runner_lacks(lab, follow, target):
    path = lab.folder("runner") / "key"
    connection = target.connection(privateKey=None, privateKeyPath=str(path))
    follow(MISSING_FILE, connection, fix=lambda: shutil.copy(target.key.path, path))


@pytest.mark.parametrize(
    ("hint", "given"),
    [(Hint("set `privateKeyPassword`"), None), (Hint("it is the key's passphrase"), "hunter2")],
    ids=repr,
)
def test_a_passphrase(follow, machine, key, hint, given):
    run(tool("ssh-keygen"), "-p", "-a", "1", "-N", PASSPHRASE, "-f", key.path)
    wrong, right = (
        machine.connection(privateKey=key.private, privateKeyPassword=each)
        for each in (given, PASSPHRASE)
    )
    follow(hint, wrong, right)


def test_a_dsa_key(lab, follow, target):
    wrong = target.connection(privateKey=lab.new_key("dsa").private)
    follow(Hint("use an Ed25519, RSA or ECDSA"), wrong, target.connection())


def test_a_key_in_the_format_of_ssh_com(follow, machine, key):
    theirs, ours = key.path.with_name("theirs"), key.path.with_name("ours")
    run(tool("puttygen"), key.path, "-O", "private-sshcom", "-o", theirs)
    wrong, right = (
        machine.connection(privateKey=None, privateKeyPath=str(each)) for each in (theirs, ours)
    )
    convert = [tool("puttygen"), theirs, "-O", "private-openssh-new", "-o", ours]
    follow(Hint("convert it with `puttygen"), wrong, right, fix=lambda: run(*convert))


@pytest.mark.parametrize("problem", ["cipher", pytest.param("rounds", marks=pytest.mark.long)])
def test_a_key_that_is_encrypted_in_an_odd_way(follow, machine, key, problem):
    path, change = key.path, [tool("ssh-keygen"), "-p", "-f", key.path]
    if problem == "cipher":
        hint, options = Hint("or use it through an SSH agent"), []
        run(*change, "-Z", "3des-cbc", "-N", PASSPHRASE)
    else:
        hint, options = Hint("`ssh-keygen -p -a 100 -f FILE`"), ["-a", "100"]
        run(*change, "-m", "PEM", "-N", "")
        costly = ["-topk8", "-iter", "20000001", "-passout", f"pass:{PASSPHRASE}"]
        path.write_bytes(
            subprocess.check_output([NEW_OPENSSH / "openssl", "pkcs8", *costly, "-in", path])
        )
    connection = machine.connection(
        privateKey=None, privateKeyPath=str(path), privateKeyPassword=PASSPHRASE
    )
    follow(hint, connection, fix=lambda: run(*change, *options, "-P", PASSPHRASE, "-N", PASSPHRASE))


@pytest.fixture
def authority(lab, machine):
    authority = Authority(lab.new_key())
    machine.accounts.authorize()
    machine.sshd.reconfigure(authority.sshd_line)
    return authority


@pytest.mark.parametrize(
    ("hint", "mistake"),
    [
        (Hint("an SSH certificate goes in `certificate`"), "certificate-as-key"),
        (Hint("the private key goes in `privateKey`"), "key-as-certificate"),
        (Hint("file that `ssh-keygen -s` writes"), "other-text"),
        (Hint("signed as a user certificate"), "for-a-host"),
        (Hint("have this key signed, or give"), "for-another-key"),
        (Hint("have the key signed again"), "expired"),
    ],
    ids=repr,
)
def test_a_certificate(lab, follow, machine, authority, hint, mistake):
    changes = {
        "certificate-as-key": lambda: {"privateKey": authority.sign_user(lab.key).read_text()},
        "key-as-certificate": lambda: {"certificate": lab.key.private},
        "other-text": lambda: {"certificate": "not\na certificate"},
        "for-a-host": lambda: {"certificate": authority.sign_host(lab.key, "root").read_text()},
        "for-another-key": lambda: {"certificate": authority.sign_user(lab.new_key()).read_text()},
        "expired": lambda: {
            "certificate": authority.sign_user(lab.key, valid="20200101Z:20200102Z").read_text()
        },
    }
    wrong = machine.connection(**changes[mistake]())
    follow(hint, wrong, machine.connection(certificate=str(authority.sign_user(lab.key))))


def test_a_certificate_that_is_not_valid_yet(lab, follow, machine, authority):
    connection = machine.connection(
        certificate=str(authority.sign_user(lab.key, valid="20990101Z:20990102Z"))
    )
    follow(
        Hint("signed with an earlier start"), connection, fix=lambda: authority.sign_user(lab.key)
    )
