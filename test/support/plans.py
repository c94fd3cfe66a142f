"""A query's plan, as text or as nodes, and what its nodes did."""

import re

import psycopg

from support.queries import value
from support.settings import STOCK, settings

DISTINCT_SCAN = "StrideDistinctScan"
LAZY_SCAN = "StrideLazyPartitionScan"
MERGE_SCAN = "StrideMergeScan"
NULLS_SCAN = "StrideNullsScan"
OFFSET_SCAN = "StrideOffsetScan"
KEYSET_SCAN = "StrideKeysetScan"
GUARD = "StrideGuard"


def explain(db, query, params=None, options="COSTS OFF"):
    with psycopg.ClientCursor(db) as cursor:
        return "\n".join(line for (line,) in cursor.execute(f"EXPLAIN ({options}) {query}", params))


def explain_analyze(db, query):
    return explain(db, query, options="ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF")


def costed_plan(db, query, changes=None):
    with settings(db, changes or {}):
        return explain(db, query, options="COSTS")


def stock_plan(db, query):
    return costed_plan(db, query, STOCK)


def is_lazy(db, query):
    return LAZY_SCAN in explain(db, query)


def is_remembered(db, query):
    """Whether EXECUTE gets a plan with its parameters unbound, though as a custom plan."""
    generic = "SELECT sum(generic_plans) FROM pg_prepared_statements"
    before = value(db, generic)
    return "$1" in explain(db, query) and value(db, generic) == before


def partitions_planned(db, query):
    """How many scans of partitions a stock plan has, with those that the executor removes."""
    plan = explain(db, query)
    removed = sum(map(int, re.findall(r"Subplans Removed: (\d+)", plan)))
    return removed + len(re.findall(r"(?:Seq|Heap) Scan on|Scan (?:Backward )?using", plan))


def executed_plan(db, query, *options):
    """Run the query, and return its top node as EXPLAIN's JSON has it."""
    chosen = ", ".join(["ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON", *options])
    (result,) = value(db, f"EXPLAIN ({chosen}) {query}")
    return result["Plan"]


def executed_nodes(db, query):
    """Like executed_plan, but a list of all nodes."""

    def flatten(node):
        yield node
        for child in node.get("Plans", []):
            yield from flatten(child)

    return list(flatten(executed_plan(db, query)))


def custom_scans(db, query, name):
    return [node for node in executed_nodes(db, query) if node.get("Custom Plan Provider") == name]


def loose_scans(db, query):
    return custom_scans(db, query, DISTINCT_SCAN)


def partitions_scanned(db, query):
    """How many partitions the query's only lazy scan reads."""
    (scan,) = custom_scans(db, query, LAZY_SCAN)
    return scan["Partitions Scanned"]


def buffers_of(node):
    return node["Shared Hit Blocks"] + node["Shared Read Blocks"]


def rows_fetched(db, query, table):
    """How many of a table's rows the query's scans return or filter out."""
    return sum(
        round((node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"])
        for node in executed_nodes(db, query)
        if node.get("Relation Name", "").startswith(table)
    )


def reasons_for_giving_up(db, query):
    """For each of the query's guards, why it went over to stock's plan, or None."""
    return [guard.get("Gave Up") for guard in custom_scans(db, query, GUARD)]
