"""The manual's SQL examples run, a page's blocks in one session, and what it names exists."""

import re

import pytest

from support.neighbours import AFTER, preloading
from tools.mutants.__main__ import has_test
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
    needs_statements = "FROM pg_stat_statements" in script
    server = make_server(preloading("pg_stat_statements", AFTER) if needs_statements else None)
    server.client("psql", "-X", "--set=ON_ERROR_STOP=1", "--echo-errors", stdin=script)


def test_the_source_readme_names_real_tests_and_files():
    readme = (CHECKOUT / "src/README.md").read_text()
    tests = re.findall(r"`(test_\w+\.py[\w:]*)`", readme)
    files = re.findall(r"`(\w+/[\w/]+\.[ch])`", readme)
    assert tests and files
    assert [test for test in tests if not has_test(CHECKOUT, test)] == []
    assert [file for file in files if not (CHECKOUT / "src" / file).is_file()] == []
