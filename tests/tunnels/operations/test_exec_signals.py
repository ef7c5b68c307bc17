"""What the command of `exec` gets of the terminal and of signals."""

import os
import pty
import signal
import sys

import pytest
from lab import Lab
from lab.execution import DAEMON_ID, new_site

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

# Names each signal that it gets, and asks Docker for its id before SIGTERM ends it.
SIGNAL_REPORTER = """
import os, signal, sys
awaited = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
sys.stdout.reconfigure(line_buffering=True)
if os.isatty(0):
    print("foreground", all(os.tcgetpgrp(each) == os.getpgrp() for each in (0, 1, 2)))
    print("typed", input())
else:
    print("hang-up", signal.getsignal(signal.SIGHUP).name)
while signal.sigwait(awaited) == signal.SIGINT:
    print("SIGINT")
print("SIGTERM")
os.execvp(sys.argv[1], sys.argv[1:])
"""
REPORTER = [sys.executable, "-c", SIGNAL_REPORTER, *DAEMON_ID]


@pytest.fixture(scope="module")
def site():
    with Lab() as lab:
        yield new_site(lab)


@pytest.mark.parametrize("tunnel", ["docker", "spare"], ids=["builtin", "openssh"])
def test_ctrl_c_reaches_the_command_once_and_leaves_the_tunnel_open(site, tunnel):
    keyboard, terminal = pty.openpty()
    connect_first = ["sh", "-c", 'docker ps >/dev/null && exec "$@"', "sh"]
    run = site.exec("--tunnel", tunnel, "--", *connect_first, *REPORTER, terminal=terminal)
    os.close(terminal)
    with open(keyboard) as screen:

        def shown():
            return screen.readline().strip().removeprefix("^C")

        assert shown() == "foreground True"
        os.write(keyboard, b"yes\n")
        assert [shown(), shown()] == ["yes", "typed yes"]
        for _ in range(5):
            os.write(keyboard, b"\x03")
            assert shown() == "SIGINT"
        # A second copy of any Ctrl-C would arrive before this does.
        run.process.terminate()
        assert [shown(), shown()] == ["SIGTERM", site.daemons[tunnel].daemon_id()]
        run.finish()


def test_a_signal_to_the_whole_group_reaches_the_command_once(site):
    """That is how CI runners cancel a job."""
    run = site.exec("--tunnel", "docker", "--", *REPORTER)
    assert run.line().startswith("hang-up")
    os.killpg(run.process.pid, signal.SIGINT)
    assert run.line() == "SIGINT"
    run.process.terminate()
    assert [run.line(), run.line()] == ["SIGTERM", site.daemons["docker"].daemon_id()]
    run.finish()


def test_under_nohup_a_hang_up_ends_neither_the_command_nor_the_tunnel(site):
    run = site.exec("--tunnel", "docker", "--", *REPORTER, launcher=["nohup"])
    assert run.line() == "hang-up SIG_IGN"
    run.process.send_signal(signal.SIGHUP)
    run.process.terminate()
    assert [run.line(), run.line()] == ["SIGTERM", site.daemons["docker"].daemon_id()]
    run.finish()
