"""A statement for each plan that pg_stride chooses on an estimate."""

from random import Random

from tools.regret.tables import OWNERS, Tables


def make_statements(random: Random, tables: Tables) -> dict[str, str]:
    """By the name of their shape."""

    def listed() -> str:
        values = {random.randrange(tables.groups) for _ in range(random.choice((3, 20, 300)))}
        return f"a IN ({', '.join(map(str, sorted(values | {random.choice((0, 1))})))})"

    def filtered() -> str:
        few = f"f {random.choice(('< 1', '< 10', '< 200', '> 990', '= 0'))}"
        # The planner takes the last of these to keep 99.5% of the rows.
        return random.choice(("true", "true", few, f"(CASE WHEN {few} THEN 1 END) IS NOT NULL"))

    def some() -> str:
        return f"{random.choice(('true', listed()))} AND {filtered()}"

    def way() -> str:
        return random.choice(("ASC", "DESC"))

    def page() -> str:
        return f"ORDER BY b {way()} LIMIT {random.choice((1, 20, 20, 500))}"

    def columns() -> str:
        return random.choice(("e.*", "e.*", "a, b"))

    owned = f"owner = {random.randrange(OWNERS)}"
    joined = f"e JOIN w USING (a) WHERE {owned}"
    time, group = random.randrange(tables.rows), random.randrange(tables.groups)
    after = f"(b < {time} OR b = {time} AND id < {time})"
    moved = random.choice(("DESC NULLS LAST", "ASC NULLS FIRST"))
    offset = f"LIMIT 20 OFFSET {random.choice((100, 1000, tables.rows // 4))}"
    ranking = random.choice(("row_number", "rank", "dense_rank"))
    ranked = f"SELECT {columns()}, {ranking}() OVER (PARTITION BY a ORDER BY b {way()}) AS n"
    top = f"n <= {random.choice((1, 3, 50))}"
    latest = f"SELECT DISTINCT ON (a) {columns()}"
    return {
        "list": f"SELECT {columns()} FROM e WHERE {listed()} AND {filtered()} {page()}",
        "locked list": f"SELECT id FROM e WHERE {listed()} AND {filtered()} {page()} FOR KEY SHARE",
        "join": f"SELECT {columns()} FROM {joined} AND {filtered()} {page()}",
        "sub-select": f"SELECT {columns()} FROM e WHERE a IN (SELECT a FROM w WHERE {owned})"
        f" AND {filtered()} {page()}",
        "omitted column": f"SELECT {columns()} FROM e WHERE {filtered()} {page()}",
        "omitted middle": f"SELECT {columns()} FROM e WHERE a = {group} AND {filtered()} {page()}",
        "moved NULLs": f"SELECT {columns()} FROM e WHERE {random.choice(('a = 0', 'true'))}"
        f" AND {filtered()} ORDER BY b {moved} LIMIT 20",
        "offset": f"SELECT {columns()} FROM e WHERE {some()} ORDER BY a, b {offset}",
        "merged offset": f"SELECT {columns()} FROM e WHERE {listed()} ORDER BY b {offset}",
        "keyset": f"SELECT * FROM e WHERE {some()} AND {after} ORDER BY b DESC, id DESC LIMIT 20",
        "extremes": f"SELECT a, min(b), max(b) FROM e WHERE {some()} GROUP BY a",
        "joined extremes": f"SELECT a, max(b) FROM {joined} AND {filtered()} GROUP BY a",
        "window": f"SELECT * FROM ({ranked} FROM e WHERE {some()}) s WHERE {top}",
        "joined window": f"SELECT * FROM ({ranked} FROM {joined}) s WHERE {top}",
        "distinct on": f"{latest} FROM e WHERE {some()} ORDER BY a, b {way()}",
        "joined distinct on": f"{latest} FROM {joined} AND {filtered()} ORDER BY a, b {moved}",
        "distinct": f"SELECT DISTINCT {random.choice(('a', 'a', 'a, c'))} FROM e WHERE {some()}",
        "skip": f"SELECT sum(f) FROM e WHERE b BETWEEN {time} AND {time + random.choice((0, 99))}",
        "joined skip": f"SELECT sum(f) FROM w JOIN e ON e.b = w.a WHERE {owned}",
    }
