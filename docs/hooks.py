"""Makes MkDocs show the pages as GitHub does."""

import re


def on_page_markdown(markdown, **_):
    """In a table's code, GitHub needs a bar escaped, while MkDocs would show the backslash."""
    return re.sub(r"`[^`\n]+`", lambda code: code[0].replace(r"\|", "|"), markdown)
