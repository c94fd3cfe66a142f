"""Every SQL example in the manual runs: a page's blocks in order, in one session."""

import re

import pytest

from tools.system import CHECKOUT

BLOCK = re.compile(r"^ *```sql\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in sorted([*CHECKOUT.glob("README.md"), *CHECKOUT.glob("docs/*.md")])
    if BLOCK.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, make_server):
    script = "\n".join(BLOCK.findall(page.read_text()))
    first_mention = re.search(r"(CREATE|DROP) EXTENSION pg_stride", script, re.IGNORECASE)
    if first_mention and first_mention[1].upper() == "CREATE":
        script = f"DROP EXTENSION pg_stride;\n{script}"
    # Examples may use ALTER SYSTEM, so the server is not the shared one.
    make_server().client("psql", "-X", "--set=ON_ERROR_STOP=1", "--echo-errors", stdin=script)
