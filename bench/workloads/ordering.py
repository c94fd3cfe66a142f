"""Feeds and the latest of each group.

All run unprepared, with PostgreSQL's default planner settings. The first three are slow queries of
kinds that users have reported in public, each beside its best hand rewrite. The next four differ
in the table's size, but not in its groups or in the limit. Then come statements that can gain
nothing, and so show the cost of planning, and three whose estimates are wrong.
"""

from collections.abc import Iterator
from functools import partial

from bench.dataset import Dataset
from bench.statement import Statement
from bench.workload import (
    BOUNDED_REGRET,
    DEFAULT_PLANNER,
    LOOSE_SCAN,
    MERGE_SCAN,
    NEVER_SLOWER,
    NULLS_SCAN,
    hand_rewrite,
)

statement = partial(Statement, settings=DEFAULT_PLANNER)

WITHIN_TWICE = 0.5

REPORTED = Dataset(
    "ordering-reported",
    [
        """CREATE TABLE board AS SELECT g AS id, g % 5 AS team FROM generate_series(1, 1000) g;
        ALTER TABLE board ADD PRIMARY KEY (id);
        CREATE INDEX ON board (team, id)""",
        """CREATE TABLE ticket AS
            SELECT g AS id, 1 + (hashint4(g) & 2147483647) % 1000 AS board,
                   timestamp '2024-01-01' + g * interval '1 minute' AS opened,
                   repeat('x', 60) AS title
            FROM generate_series(1, 500000) g;
        ALTER TABLE ticket ADD PRIMARY KEY (id);
        CREATE INDEX ON ticket (board, opened, id)""",
        """CREATE TABLE run AS
            SELECT g AS id, 'pipeline_' || (hashint4(g) & 2147483647) % 12 AS pipeline,
                   timestamp '2024-01-01' + g * interval '1 minute' AS due,
                   (ARRAY['timer', 'timer', 'timer', 'catchup', 'by_hand'])[1 + g % 5] AS origin,
                   repeat('x', 40) AS note
            FROM generate_series(1, 500000) g;
        ALTER TABLE run ADD PRIMARY KEY (id), ADD UNIQUE (pipeline, due)""",
        """CREATE TABLE story AS
            SELECT g AS id,
                   CASE WHEN g % 1000 <> 0
                        THEN timestamp '2024-01-01' + g * interval '1 minute' END AS published,
                   repeat('x', 60) AS address
            FROM generate_series(1, 500000) g;
        ALTER TABLE story ADD PRIMARY KEY (id);
        CREATE INDEX ON story (published)""",
    ],
)

TICKETS = """
    SELECT * FROM ticket WHERE board IN (SELECT id FROM board WHERE team = 3)
    ORDER BY opened, id LIMIT 20"""
TICKETS_BY_HAND = """
    SELECT t.* FROM (
        SELECT h.id FROM board b,
            LATERAL (SELECT opened, id FROM ticket WHERE board = b.id
                     ORDER BY opened, id LIMIT 20) h
        WHERE b.team = 3 ORDER BY h.opened, h.id LIMIT 20) page
    JOIN ticket t USING (id) ORDER BY t.opened, t.id"""

RUNS = """
    SELECT r.id, r.pipeline, r.due FROM run r JOIN (
        SELECT pipeline, max(due) AS due FROM run
        WHERE pipeline IN ('pipeline_2', 'pipeline_5', 'pipeline_7')
            AND origin IN ('timer', 'catchup')
        GROUP BY pipeline) m USING (pipeline, due)
    ORDER BY r.pipeline"""
RUNS_BY_HAND = """
    SELECT r.* FROM unnest(ARRAY['pipeline_2', 'pipeline_5', 'pipeline_7']) p,
        LATERAL (SELECT id, pipeline, due FROM run
                 WHERE pipeline = p AND origin IN ('timer', 'catchup') ORDER BY due DESC LIMIT 1) r
    ORDER BY r.pipeline"""

STORIES = "SELECT * FROM story ORDER BY published DESC NULLS LAST LIMIT 10"
STORIES_BY_HAND = """
    SELECT * FROM (
        (SELECT * FROM story WHERE published IS NOT NULL ORDER BY published DESC LIMIT 10)
        UNION ALL (SELECT * FROM story WHERE published IS NULL LIMIT 10)) q
    ORDER BY published DESC NULLS LAST LIMIT 10"""


def reported(name: str, title: str, sql: str, rewrite: str, plan: str) -> Statement:
    return statement(
        name=f"ordering-{name}",
        title=title,
        dataset=REPORTED,
        sql=sql,
        ordered=True,
        plan=plan,
        rivals=[hand_rewrite(rewrite, WITHIN_TWICE)],
    )


def posts(rows: int) -> Dataset:
    fill = f"""CREATE TABLE post AS
        SELECT g AS id, (hashint4(g) & 2147483647) % 1000 AS author,
               timestamp '2024-01-01' + g * interval '1 second' AS posted, repeat('x', 60) AS body
        FROM generate_series(1, {rows}) g"""
    return Dataset(f"ordering-posts-{rows}", [fill, "CREATE INDEX ON post (author, posted)"])


POSTS = {"300k": posts(300_000), "3M": posts(3_000_000)}


def at_each_size() -> Iterator[Statement]:
    for size, dataset in POSTS.items():
        yield statement(
            name=f"ordering-feed-{size.lower()}",
            title=f"The newest 20 posts of 50 authors, {size} rows",
            dataset=dataset,
            sql="SELECT * FROM post WHERE author = ANY ($1) ORDER BY posted DESC LIMIT 20",
            values="""SELECT ARRAY(SELECT (g + 37 * n) % 1000 FROM generate_series(1, 50) n)
                      FROM generate_series(1, 1000) g""",
            ordered=True,
            plan=MERGE_SCAN,
        )
    for size, dataset in POSTS.items():
        yield statement(
            name=f"ordering-group-max-{size.lower()}",
            title=f"max() for each of 1,000 authors, {size} rows",
            dataset=dataset,
            sql="SELECT author, max(posted) FROM post GROUP BY author",
            plan=LOOSE_SCAN,
        )


# 20,000 customers with five orders each.
SMALL_GROUPS = Dataset(
    "ordering-small-groups",
    [
        """CREATE TABLE customer AS
            SELECT g AS id, g / 2 AS household, md5(g::text) AS name
            FROM generate_series(0, 19999) g;
        ALTER TABLE customer ADD PRIMARY KEY (id);
        CREATE INDEX ON customer (household)""",
        """CREATE TABLE purchase AS
            SELECT g AS id, g % 20000 AS customer,
                   timestamp '2024-01-01' + g * interval '1 minute' AS placed,
                   hashint4(g) AS total, g % 3 AS state
            FROM generate_series(0, 99999) g;
        ALTER TABLE purchase ADD PRIMARY KEY (id);
        CREATE INDEX ON purchase (customer, placed)""",
    ],
)


def no_gain(name: str, title: str, sql: str) -> Statement:
    return statement(
        name=f"ordering-no-gain-{name}",
        title=f"No gain: {title}",
        dataset=SMALL_GROUPS,
        sql=sql,
        values="SELECT (random() * 19000)::int FROM generate_series(1, 2000)",
        ordered="ORDER BY" in sql,
        target=NEVER_SLOWER,
    )


# A filter on `attrs` has no statistics, and is guessed to pass 99.5% of the rows. Nine pass.
EVENTS = """
    SELECT g AS id, (g::bigint * 7919 % 1000)::int AS customer,
           CASE WHEN g % 50001 = 0 THEN '{"error": 1}'::jsonb ELSE '{}' END AS attrs,
           repeat('x', 60) AS pad
    FROM generate_series(1, 500000) g"""
MISLEADING = Dataset(
    "ordering-misleading",
    [
        f"CREATE TABLE events AS {EVENTS}; CREATE INDEX ON events (customer)",
        f"CREATE TABLE feed AS {EVENTS}; CREATE INDEX ON feed (customer, id)",
        """CREATE TABLE s AS SELECT 1 AS batch, g AS id, g AS v FROM generate_series(1, 20000) g;
        CREATE INDEX ON s (batch, id)""",
        "CREATE TABLE wanted AS SELECT g * 7 AS id FROM generate_series(1, 500) g",
    ],
    unanalyzed=["INSERT INTO s SELECT 2 + g / 4, 30000 + g, g FROM generate_series(1, 400000) g"],
)


def misjudged(name: str, title: str, sql: str) -> Statement:
    return statement(
        name=f"ordering-wrong-{name}",
        title=f"Wrong estimate: {title}",
        dataset=MISLEADING,
        sql=sql,
        ordered="ORDER BY" in sql,
        target=BOUNDED_REGRET,
    )


WORKLOADS = [
    reported(
        "tickets", "The first tickets of a team's 200 boards", TICKETS, TICKETS_BY_HAND, MERGE_SCAN
    ),
    reported("runs", "The newest run of three pipelines, by max()", RUNS, RUNS_BY_HAND, LOOSE_SCAN),
    reported(
        "nulls-last", "The newest stories, DESC NULLS LAST", STORIES, STORIES_BY_HAND, NULLS_SCAN
    ),
    *at_each_size(),
    no_gain(
        "indexed",
        "a page in the index's own order",
        "SELECT * FROM purchase WHERE customer = $1 ORDER BY placed DESC LIMIT 3",
    ),
    no_gain(
        "unindexed",
        "five rows sorted by a column without an index",
        "SELECT * FROM purchase WHERE customer = $1 ORDER BY total LIMIT 3",
    ),
    no_gain(
        "join",
        "a page of a small join",
        """SELECT p.*, c.name FROM customer c JOIN purchase p ON p.customer = c.id
           WHERE c.household = $1 / 2 ORDER BY p.placed DESC LIMIT 5""",
    ),
    no_gain(
        "group-max",
        "max() by group over a small join",
        """SELECT p.customer, max(p.placed) FROM customer c JOIN purchase p ON p.customer = c.id
           WHERE c.household = $1 / 2 GROUP BY p.customer""",
    ),
    no_gain(
        "or",
        "an OR that is no keyset",
        """SELECT * FROM purchase
           WHERE customer = $1 AND (placed < '2024-02-01' OR (state = 1 AND total < 0))
           ORDER BY placed DESC LIMIT 3""",
    ),
    misjudged(
        "distinct",
        "DISTINCT with a filter that almost no row passes",
        "SELECT DISTINCT customer FROM events WHERE attrs->>'error' IS NOT NULL",
    ),
    misjudged(
        "feed",
        "a feed of 500 customers with that filter",
        f"""SELECT * FROM feed
            WHERE customer IN ({", ".join(map(str, range(0, 1000, 2)))})
                AND attrs->>'error' IS NOT NULL
            ORDER BY id DESC LIMIT 20""",
    ),
    misjudged(
        "skip",
        "a join past a column that has gained 100,000 values since ANALYZE",
        "SELECT sum(v) FROM wanted JOIN s USING (id)",
    ),
]
