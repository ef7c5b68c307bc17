"""Logins with no key among the inputs: the agent, ~/.ssh/id_* and `none`."""

import pytest


def test_the_agent_is_found_in_the_environment(client, server, start_agent):
    client.environment["SSH_AUTH_SOCK"] = start_agent(server.key).socket
    assert client.whoami(server, privateKey=None) == "root"


@pytest.mark.parametrize("kind", [("rsa", "-b", "2048"), ("ecdsa",)], ids=["rsa", "ecdsa"])
def test_a_later_key_of_the_agent_is_reached(lab, client, server, start_agent, kind):
    key, user = lab.new_key(*kind), f"{kind[0]}-{client.name}"
    server.accounts.add(user, keys=[key])
    agent = start_agent(lab.new_key(), lab.new_key(), key)
    assert client.whoami(server, user=user, privateKey=None, agentSocketPath=agent.socket) == user


def test_a_named_agent_wins_over_the_environment(client, machine, start_agent):
    client.environment["SSH_AUTH_SOCK"] = start_agent().socket
    named = start_agent(machine.key).socket
    assert client.whoami(machine, privateKey=None, agentSocketPath=named) == "root"


def test_a_named_agent_that_is_gone_falls_back_on_the_environment(client, machine, start_agent):
    gone = start_agent()
    gone.stop()
    client.environment["SSH_AUTH_SOCK"] = start_agent(machine.key).socket
    assert client.whoami(machine, privateKey=None, agentSocketPath=gone.socket) == "root"


@pytest.mark.parametrize("end", ["stop", "crash"])
def test_a_dead_agent_does_not_hinder_a_good_key(client, server, start_agent, end):
    agent = start_agent()
    getattr(agent, end)()
    client.environment["SSH_AUTH_SOCK"] = agent.socket
    assert client.whoami(server) == "root"
    client.write("id_ed25519", server.key.private)
    assert client.whoami(server, privateKey=None) == "root"


def test_a_dead_agent_is_named_when_nothing_else_works(client, machine, start_agent):
    agent = start_agent()
    agent.crash()
    assert agent.socket in client.error(machine, privateKey=None, agentSocketPath=agent.socket)


def test_a_crowded_agent_does_not_use_up_the_tries_of_a_given_key(
    lab, client, machine, start_agent
):
    # sshd hangs up after six keys.
    crowd = [lab.new_key() for _ in range(7)]
    client.environment["SSH_AUTH_SOCK"] = start_agent(*crowd).socket
    assert client.whoami(machine) == "root"
    assert "too many authentication failures" in client.error(machine, privateKey=None).lower()


def test_a_given_key_is_not_backed_up_by_other_identities(lab, client, machine, start_agent):
    client.environment["SSH_AUTH_SOCK"] = start_agent(machine.key).socket
    client.write("id_rsa", machine.key.private)
    assert "(login)" in client.error(machine, privateKey=lab.new_key().private)


@pytest.mark.parametrize("name", ["id_rsa", "id_ecdsa", "id_ed25519"])
def test_each_usual_key_file_is_tried(builtin, machine, name):
    builtin.write(name, machine.key.private)
    assert builtin.whoami(machine, privateKey=None) == "root"


def test_unusable_usual_files_are_passed_over_and_named(lab, builtin, machine):
    builtin.write("id_rsa", lab.new_key("ed25519", "-a", "1", "-N", "locked").private)
    builtin.write("id_ecdsa", "not a key")
    error = builtin.error(machine, privateKey=None)
    for expected in ("id_rsa", "encrypted", "id_ecdsa"):
        assert expected in error
    builtin.write("id_ed25519", machine.key.private)
    assert builtin.whoami(machine, privateKey=None) == "root"


def test_a_host_that_needs_no_credential_lets_us_in(lab, client, dropbear):
    sshd = lab.machine(sshd_config=["PermitEmptyPasswords yes", "PubkeyAuthentication no"])
    user = f"guest-{client.name}"
    for server in (sshd, dropbear):
        server.accounts.add(user)
        server.accounts.need_no_password(user)
        assert client.whoami(server, user=user, privateKey=None) == user
        assert client.whoami(server, user=user) == user, "a key that is not needed does no harm"
    assert "Accepted none" in sshd.sshd.log()
