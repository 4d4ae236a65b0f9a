"""The code, commands and links in a page of Markdown."""

import re
from functools import cache
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.support.browser import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_PARSER = MarkdownIt("commonmark").enable("table")


class Block(NamedTuple):
    line: int
    language: str  # empty for an indented block
    code: str
    needs: str  # from the *Needs ….* that ends the paragraph above it


def blocks(text):
    tokens = _PARSER.parse(text)
    for index, token in enumerate(tokens):
        if token.type in ("fence", "code_block"):
            above = tokens[index - 2].content if index and tokens[index - 1].type == "paragraph_close" else ""
            mark = re.search(r"\*Needs:?\s([^*]+)\*:?$", above)
            yield Block(token.map[0] + 1, token.info.strip(), token.content, mark[1] if mark else "")


def _inline(text):
    return [child for token in _PARSER.parse(text) for child in token.children or ()]


def spans(text):
    return [token.content for token in _inline(text) if token.type == "code_inline"]


def links(text):
    return [
        token.attrs.get("href") or token.attrs["src"] for token in _inline(text) if token.type in ("link_open", "image")
    ]


@cache
def anchors(text):
    """As GitHub names the headings."""
    tokens = _PARSER.parse(text)
    titles = (tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
