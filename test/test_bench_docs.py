"""docs/benchmarks.md follows from its data, and a partial run changes only its own rows."""

import re
from dataclasses import replace

import pytest

from bench import page, published, workloads
from bench.report import Run
from bench.workload import Result, forced_plan
from tools.system import CHECKOUT, HarnessError

DATA = CHECKOUT / "docs/benchmarks.json"
PAGE = CHECKOUT / "docs/benchmarks.md"


def result(name, ratio=2.0, **fields):
    plain = Result(name, name, "ms", 10 * ratio, 10.0, ratio, ratio, ratio, 5, None, True, True)
    return replace(plain, **fields)


def run(*results, major=18, machine="Old", release="1.0.0"):
    return Run(major, f"PostgreSQL {major}.1", machine, release, list(results))


def sections(*runs):
    parts = page.render(published.merge(runs)).split("\n### ")[1:]
    return dict(part.split("\n", 1) for part in parts)


def test_the_page_is_what_bench_docs_writes():
    runs = published.merge(published.load(DATA))
    before, after = page.surroundings(PAGE)
    assert published.dumps(runs) == DATA.read_text(), "run make bench-docs"
    assert before + page.render(runs) + after == PAGE.read_text(), "run make bench-docs"


def test_links_to_the_page_have_their_headings():
    headings = re.findall(r"^#+ (.*)", PAGE.read_text(), re.MULTILINE)
    anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
    for file in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]:
        assert set(re.findall(r"benchmarks\.md#([\w-]+)", file.read_text())) <= anchors, file


def test_a_partial_run_replaces_only_its_workloads_on_its_major():
    uuid = result("probe-uuid", notes={"Stale": "1"})
    old = [
        run(result("probe-int4"), result("probe-int8"), uuid),
        run(result("probe-uuid", 3.0), major=15),
    ]
    new = run(result("probe-uuid", 0.5, target=2.5), machine="New", release="2.0.0")
    before, after = sections(*old), sections(*old, new)

    assert after["Integer primary keys"] == before["Integer primary keys"]
    keys = after["Random probes of other keys"]
    assert "pg_stride 1.0.0 with PostgreSQL 18.1 and 15.1 on Old." in keys
    assert "Marked †: pg_stride 2.0.0 with PostgreSQL 18.1 on New." in keys
    assert "**0.50×** (0.50–0.50), missed † | 30.0 ms | 10.0 ms | **3.00×** (3.00–3.00) |" in keys
    assert "Stale" not in keys
    assert "**0.50×**" in after["Worst cases and missed targets"]


def test_a_note_is_a_column_of_its_own_table_only():
    found = sections(
        run(result("probe-int4", notes={"Same": "1", "Apart": "2"}), result("probe-uuid")),
        run(result("probe-int4", notes={"Same": "1", "Apart": "3"}), major=15),
    )
    assert "| Same | Apart |" in found["Integer primary keys"]
    assert "| 1 | 18: 2<br>15: 3 |" in found["Integer primary keys"]
    assert "Same" not in found["Random probes of other keys"]


def test_a_hand_rewrite_stands_under_its_statement():
    rival = result("ordering-tickets", 0.4, kind="rival", title="against a rewrite", target=0.5)
    found = sections(run(result("ordering-tickets"), rival))
    row = "| ↳ against a rewrite | 4.00 ms | 10.0 ms | **0.40×** (0.40–0.40), missed | 0.5× |"
    assert row in found["Feeds and the latest of each group"]


def test_a_forced_plan_is_named_wherever_its_figure_stands():
    for text in sections(run(result("probe-int4", forced="nested loop forced"))).values():
        assert "nested loop forced" in text


def test_the_method_explains_every_way_of_forcing_a_plan():
    method, _ = page.surroundings(PAGE)
    for _, workload in workloads.select(["*"]):
        if forced := forced_plan(workload.settings):
            assert f"| {forced} |" in method, workload.name


@pytest.mark.parametrize(
    "bad",
    [
        run(result("probe-int4", rows_match=False)),
        run(result("probe-int4", path_ran=False)),
        run(result("probe-int4"), release=""),
    ],
)
def test_unsound_results_are_refused_unless_replaced(bad):
    with pytest.raises(HarnessError, match="probe-int4"):
        published.merge([bad])
    good = run(result("probe-int4"))
    assert published.merge([bad, good]) == [good]


def test_a_workload_that_is_gone_loses_its_figures():
    assert published.merge([run(result("no-such-workload"))]) == []
