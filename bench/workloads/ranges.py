"""Ranges of keys that are slow to compare.

These index-only scans show what it costs that [each entry is tested](out-of-order.md#the-price).
Stock 17 and 18 test only a leaf's ends.
"""

from bench.datasets import C_URLS, ICU_URLS, LIBC_URLS
from bench.probe import keyed_table
from bench.query import Query
from bench.workload import NEVER_SLOWER

START = "https://www.example.com/catalogue/"
INDEX_ONLY = {"enable_seqscan": "off", "enable_bitmapscan": "off"}
URLS = {"c": ("C", C_URLS), "icu": ("ICU", ICU_URLS), "libc": ("libc", LIBC_URLS)}

# The column's type, its value for row g, and two bounds.
OTHERS = {
    "numeric": ("numeric", "g * 0.25", "1000", "100000"),
    "interval": ("interval", "g * interval '1 s'", "'1 hour'", "'5 days'"),
    "timestamp": (
        "timestamp",
        "timestamp '2024-01-01' + g * interval '1 s'",
        "timestamptz '2024-01-02'",
        "timestamptz '2024-01-07'",
    ),
}

WORKLOADS = [
    *(
        Query(
            name=f"range-url-{name}",
            title=f"Counting 190,000 URLs between two bounds, {label} collation",
            dataset=dataset,
            sql=f"SELECT count(*) FROM t WHERE k >= '{START}4' AND k < '{START}5'",
            settings=INDEX_ONLY,
            target=NEVER_SLOWER,
            seconds=1,
        )
        for name, (label, dataset) in URLS.items()
    ),
    Query(
        name="page-url-libc",
        title="The next 20 URLs after a bound, libc collation",
        dataset=LIBC_URLS,
        sql=f"SELECT k FROM t WHERE k > '{START}4' ORDER BY k LIMIT 20",
        ordered=True,
        target=NEVER_SLOWER,
        seconds=1,
    ),
    *(
        Query(
            name=f"range-{name}",
            title=f"Counting 400,000 {name} keys between {low} and {high}",
            dataset=keyed_table(f"range-{name}", f"k {type}", values, 1_000_000),
            sql=f"SELECT count(*) FROM t WHERE k >= {low} AND k < {high}",
            settings=INDEX_ONLY,
            target=NEVER_SLOWER,
            seconds=1,
        )
        for name, (type, values, low, high) in OTHERS.items()
    ),
]
