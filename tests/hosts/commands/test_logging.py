"""What of a command's output reaches Pulumi's log."""

import random

import pytest
from lab import PluginError, Secret
from lab.usage import cpu_seconds

PRINTING = "echo join-token; echo progress >&2"


def shown_in(text):
    return {
        name for name, said in (("stdout", "join-token"), ("stderr", "progress")) if said in text
    }


@pytest.mark.parametrize(
    ("logging", "in_status", "in_error"),
    [
        (None, {"stderr"}, {"stdout", "stderr"}),
        ("stdout", {"stdout"}, {"stdout"}),
        ("stderr", {"stderr"}, {"stderr"}),
        ("stdoutAndStderr", {"stdout", "stderr"}, {"stdout", "stderr"}),
        ("none", set(), set()),
    ],
)
@pytest.mark.kinds_take_turns
def test_what_shows(site, logging, in_status, in_error):
    made = site.command(PRINTING, delete=PRINTING, logging=logging)
    assert (made.outputs["stdout"], made.outputs["stderr"]) == (
        Secret("join-token\n"),
        Secret("progress\n"),
    )
    site.plugin.delete(made)
    with pytest.raises(PluginError) as error:
        site.command(f"{PRINTING}; false", logging=logging)
    site.plugin.close()
    said = site.plugin.engine.messages()
    assert (shown_in(said), shown_in(str(error.value))) == (in_status, in_error)
    assert ("11 bytes of stdout" in said) == (logging is None)


@pytest.mark.kinds_take_turns
def test_a_new_value_runs_nothing_and_a_wrong_one_is_named(site):
    made = site.command("date +%N; echo $$")
    assert site.change(made, logging="none").outputs == made.outputs
    with pytest.raises(PluginError, match='`logging` must be one of "stdout", "stderr"'):
        site.change(made, logging="all")


@pytest.mark.kinds_take_turns
def test_hiding_takes_time_in_proportion_to_the_secret_and_the_output(site):
    rng = random.Random(1)
    lines = [f"INSERT INTO t VALUES ('{rng.randbytes(12).hex()}');" for _ in range(20_000)]

    def cost(count):
        plugin = site.next_operation()
        site.command("tr -d '\\n' >&2; echo >&2", stdin=Secret("\n".join(lines[:count])))
        assert "INSERT" not in plugin.engine.wait_for("[secret]")
        return cpu_seconds(plugin)

    # The product of the two sizes would be 25 times as much.
    assert cost(20_000) < 12 * cost(4_000)
