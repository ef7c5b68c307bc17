"""The project's Markdown, taken apart."""

import re
import textwrap

from .tools import INSTALLED, REPOSITORY

FENCE = re.compile(r"^( *)```([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def files(pattern):
    found = sorted(REPOSITORY.glob(pattern))
    return [each for each in found if not INSTALLED & set(each.relative_to(REPOSITORY).parts)]


PAGES = [*files("*.md"), *files("docs/*.md"), *files("examples/**/README.md")]


def name(page):
    return str(page.relative_to(REPOSITORY))


def blocks(text):
    """The (language, code) of each fenced block."""
    return [(language, textwrap.dedent(code)) for _, language, code in FENCE.findall(text)]


def prose(text):
    return FENCE.sub("", text)


def spans(text):
    """The inline code, with line breaks as Markdown shows them."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]
