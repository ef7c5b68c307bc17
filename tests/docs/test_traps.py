"""The traps that only the manual can warn of are in it."""

import pytest
from lab.tools import REPOSITORY


@pytest.mark.parametrize(
    ("page", "heading", "subjects"),
    [
        ("recovery", "The tunnel is in another stack", ["`dockerHost`", "`pulumi state move`"]),
        (
            "replacing-a-vm",
            "Resources that take a tunnel's address directly",
            ["pulumi-command", "`tcp` tunnel", "`delete`", "`SshCommand`", "`SshReady`"],
        ),
        ("commands", "What runs when", ["`aliases`", "`pulumi up --replace`"]),
        ("commands", "Secrets", ["`logging`", "its own arguments"]),
        ("images", "Where the image comes from", ["stale build", "saved plan"]),
        ("tunnels", "Several services", ["`machine`", "put the forward back"]),
        ("releases", "Run a Compose project", ["not rolled back", "no proxy", "empty volumes"]),
        ("releases", "Activate a file or a folder", ["safe to repeat", "on a delete"]),
        ("files", "What is copied", ["`.git`"]),
        ("files", "How files arrive", ["inode", "container"]),
        ("files", "Renaming a resource", ["`aliases`", "journal", "`machine`"]),
        (
            "migrating",
            "From pulumi-command",
            ["`retainOnDelete`", "`import`", "a new stack", "`stdout`"],
        ),
    ],
)
def test_the_section_names_its_subjects(page, heading, subjects):
    text = (REPOSITORY / f"docs/{page}.md").read_text()
    section = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    assert [subject for subject in subjects if subject not in section] == []
