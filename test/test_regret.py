"""A short plan-regression search, and how it counts work."""

from collections import Counter

from tools import plans
from tools.regret.search import search
from tools.regret.work import ROWS_PER_BUFFER, STATEMENT_OVERHEAD, work


def test_no_statement_does_much_more_work_than_in_stock(db):
    counts = Counter()
    regrets = [regret for seed in range(1, 7) for regret in search(db, seed, 20_000, 1, counts)]
    assert not [f"seed {each.seed}: {each.sql}: {each.summary}" for each in regrets]
    for feature in (plans.MERGE_SCAN, plans.DISTINCT_SCAN, plans.JOINED_VALUES, plans.GAVE_UP):
        assert counts[f"statements with {feature}"], feature
    assert counts["statements with a parallel plan in stock"]


def test_rows_that_are_no_longer_in_the_order_of_the_index(db):
    """This seed's table was analysed with one group, so its pages seem to be read in turn."""
    counts = Counter()
    assert not [each.summary for each in search(db, 311, 100_000, 3, counts)]
    assert counts[f"statements with {plans.DISTINCT_SCAN}"]


def node(kind, rows, buffers, *children, loops=1, more=None):
    counts = {"Actual Rows": rows, "Actual Loops": loops, "Shared Hit Blocks": buffers}
    return {"Node Type": kind, "Shared Read Blocks": 0, "Plans": children, **counts, **(more or {})}


def test_rows_count_where_they_are_read_or_sorted_and_buffers_once():
    scan = node("Seq Scan", 100, 7, loops=2, more={"Rows Removed by Filter": 400})
    plan = node("Limit", 5, 7, node("Sort", 5, 7, scan))
    assert work(plan, 0) == STATEMENT_OVERHEAD + 1000 + 200 + 7 * ROWS_PER_BUFFER


def test_workers_share_the_work_below_a_gather():
    plan = node("Gather", 10, 0, node("Seq Scan", 4000, 0), more={"Workers Planned": 4})
    assert work(plan, 50) == STATEMENT_OVERHEAD + 10 + 50 + 1000
