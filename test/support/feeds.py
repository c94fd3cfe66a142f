"""The tables of the tests of feeds, first rows and keyset pages."""

from support.oracles import sequential_rows
from support.plans import explain, reasons_for_giving_up, rows_fetched
from support.queries import text_rows

# A post's time is unique. So is its score, unless it is NULL; many share a day.
SCHEMA = """
CREATE TABLE author AS
    SELECT g AS id, g % 10 AS team, 'author ' || g AS name FROM generate_series(0, 59) g;
ALTER TABLE author ADD PRIMARY KEY (id);
CREATE TABLE follow AS
    SELECT g / 5 AS follower, (g * 7 % 70)::bigint AS followee FROM generate_series(0, 199) g;
INSERT INTO follow VALUES (1, NULL), (1, 35);
CREATE INDEX ON follow (follower, followee);

CREATE TABLE post AS
    SELECT g AS id, nullif(hashint4(g) & 63, 63) AS author, g * 7919 % 60013 AS at,
           (ARRAY['new', 'open', 'done', 'Done'])[1 + g % 4]::varchar(10) AS state,
           g % 3 AS priority, g % 5 AS site, g * 31 % 97 AS day, g % 11 = 0 AS hidden,
           CASE WHEN g % 50 <> 0 THEN g * 104729::bigint % 60017 END AS score,
           repeat('x', 40) AS body
    FROM generate_series(1, 60000) g;
ALTER TABLE post ADD PRIMARY KEY (id), ALTER at SET NOT NULL;
CREATE INDEX ON post (author, at);
CREATE INDEX ON post (author, score, id);
CREATE INDEX ON post (site, state, priority, at DESC);
CREATE INDEX ON post (score, id);
CREATE INDEX ON post (state, day);

CREATE TABLE by_time (LIKE post) PARTITION BY RANGE (at);
CREATE TABLE by_author (LIKE post) PARTITION BY HASH (author);
DO $$ BEGIN FOR i IN 0..3 LOOP
    EXECUTE format('CREATE TABLE by_time_%s PARTITION OF by_time FOR VALUES FROM (%s) TO (%s)',
                   i, i * 15004, (i + 1) * 15004);
    EXECUTE format('CREATE TABLE by_author_%s PARTITION OF by_author
                    FOR VALUES WITH (MODULUS 4, REMAINDER %s)', i, i);
END LOOP; END $$;
INSERT INTO by_time SELECT * FROM post;
INSERT INTO by_author SELECT * FROM post;
CREATE INDEX ON by_time (author, at);
CREATE INDEX ON by_author (author, at);
CREATE VIEW by_union AS TABLE by_time_0 UNION ALL TABLE by_time_2;
"""

SOME = "author IN (3, 14, 15, 9, 26, 53)"
FOLLOWED = "author IN (SELECT followee FROM follow WHERE follower = 1)"


def assert_spares_rows(db, query, node, most, table="post"):
    """Check a query's rows, whose order is total, and that our node found them among so few."""
    plan = explain(db, query, options="VERBOSE")
    assert node in plan, plan
    assert text_rows(db, query) == sequential_rows(db, query), plan
    assert not any(reasons_for_giving_up(db, query)), plan
    assert rows_fetched(db, query, table) <= most, plan
