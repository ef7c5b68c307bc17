"""What the Pulumi registry asks of a package, and that every SDK has every member."""

import json
import re

import pytest
import yaml
from lab.pages import PAGES, blocks, name
from lab.tools import REPOSITORY

SCHEMA = json.loads((REPOSITORY / "schema.json").read_text())
MEMBERS = SCHEMA["resources"] | SCHEMA["functions"]
LANGUAGES = ["typescript", "python", "go", "csharp", "java", "yaml"]
CHOOSER = re.compile(r'\{\{< chooser language "(.*?)" >}}(.*?)\{\{< /chooser >}}', re.DOTALL)
TAB = re.compile(r"\{\{% choosable language (\w+) %}}(.*?)\{\{% /choosable %}}", re.DOTALL)


@pytest.mark.parametrize(
    ("page", "title"),
    [("_index", "SSH"), ("installation-configuration", "SSH Installation & Configuration")],
)
def test_a_registry_page_has_tabs_and_no_link_into_the_repository(page, title):
    text = (REPOSITORY / f"docs/{page}.md").read_text()
    assert yaml.safe_load(text.split("---\n")[1])["title"] == title
    assert re.findall(r"\]\((?!https://)|\.md\b", text) == []
    choosers = CHOOSER.findall(text)
    assert choosers[0][0].split(",") == LANGUAGES
    for languages, body in choosers:
        assert [tab for tab, code in TAB.findall(body) if blocks(code)] == languages.split(",")


def test_the_schema_has_a_publisher_and_no_address():
    assert (SCHEMA["displayName"], SCHEMA["publisher"]) == ("SSH", "pulumi-ssh")
    assert not {"repository", "homepage", "logoUrl", "pluginDownloadURL"} & set(SCHEMA)
    logo = (REPOSITORY / "docs/logo.png").read_bytes()
    assert logo.startswith(b"\x89PNG")
    assert (REPOSITORY / "sdk/dotnet/logo.png").read_bytes() == logo


@pytest.mark.parametrize(
    "sdk", ["nodejs/*.ts", "python/*/*.py", "go/*/*.go", "dotnet/*.cs", "java/**/*.java"]
)
def test_an_sdk_has_every_resource_and_function(sdk):
    source = "".join(file.read_text() for file in REPOSITORY.glob(f"sdk/{sdk}"))
    assert set(re.findall(r"""["'](ssh:index:\w+)["']""", source)) >= set(MEMBERS)


def test_every_member_has_an_example_for_each_sdk():
    for token, member in MEMBERS.items():
        assert [language for language, _ in blocks(member["description"])] == LANGUAGES[:5], token


@pytest.mark.parametrize(
    "page", [*PAGES, REPOSITORY / "examples/github-actions/pulumi-up.yml"], ids=name
)
def test_the_docs_install_this_version(page):
    named = re.findall(r"ssh(?:@| |-v?|-go-|/sdk/go@v)(\d+\.\d+\.\d+)", page.read_text())
    assert set(named) <= {SCHEMA["version"]}
