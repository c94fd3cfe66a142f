"""Random statements on t. Their rows, and their effect on the tables, never depend on the plan."""

from dataclasses import dataclass
from random import Random

from tools.fuzz.partitions.conditions import Conditions, Parameter
from tools.fuzz.partitions.schema import SECOND_KEYS, Schema

_OUTPUTS = ("t.*", "t", "t.id, t.a", "t.k, t.g", "t.id", "t.s, t.j, t.id")
_LOCKS = ("FOR UPDATE", "FOR UPDATE", "FOR SHARE", "FOR KEY SHARE", "FOR UPDATE SKIP LOCKED")


@dataclass(frozen=True)
class Statement:
    kind: str
    text: str
    parameters: tuple[Parameter, ...]
    is_ordered: bool
    is_write: bool
    returns_rows: bool


class StatementMaker:
    """Makes one statement. Each public method is a kind, and returns the text."""

    def __init__(self, random: Random, schema: Schema) -> None:
        self.random = random
        self.schema = schema
        self.conditions = Conditions(random, schema)
        self.is_ordered = False
        self.is_write = False
        self.returns_rows = True

    def lookup(self) -> str:
        where = self.conditions.by_unique_key()
        return f"SELECT {self._own_outputs()} FROM t WHERE {where}{self._lock()}"

    def scan(self) -> str:
        return f"SELECT {self._own_outputs()} FROM t WHERE {self.conditions.where()}{self._lock()}"

    def top(self) -> str:
        random, conditions = self.random, self.conditions
        self.is_ordered = True
        where = conditions.where(0.5)
        way = random.choice(("", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"))
        limit = str(random.choice((0, 1, 1, 3, 20)))
        if random.random() < 0.2:
            limit = conditions.column_parameter("j")
        limit += random.choice(("", "", "", " OFFSET 2"))
        if random.random() < 0.4:
            return f"SELECT t.k FROM {self._source()} WHERE {where} ORDER BY t.k{way} LIMIT {limit}"
        columns = self.schema.unique_key.split(", ")
        if random.random() < 0.3:
            where, columns = f"t.k = {conditions.key_parameter()} AND {where}", ["id"]
        order = ", ".join(f"t.{column}{way}" for column in columns)
        return f"SELECT t.* FROM t WHERE {where} ORDER BY {order} LIMIT {limit}{self._lock()}"

    def extreme(self) -> str:
        outputs = self.random.choice(("min(t.k)", "max(t.k)", "min(t.k), max(t.k)", "max(t.id)"))
        return f"SELECT {outputs} FROM {self._source()} WHERE {self.conditions.where(0.4)}"

    def grouping(self) -> str:
        one, other = self.random.sample(("t.k", "t.j", "t.a", "t.g"), 2)
        groups = self.random.choice(
            (
                f"{one}, {other}",
                f"ROLLUP ({one}, {other})",
                f"CUBE ({one}, {other})",
                f"GROUPING SETS (({one}), ({other}), ())",
            )
        )
        return (
            f"SELECT {one}, {other}, grouping({one}), count(*), sum(t.id) FROM {self._source()}"
            f" WHERE {self.conditions.where(0.7)} GROUP BY {groups}"
        )

    def join(self) -> str:
        random = self.random
        outer, on = self._outer()
        full = "FULL JOIN" if on.startswith("t.k = ") else "JOIN"
        kind = random.choice(("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", full))
        where = random.choice(("true", "true", "true", "t IS NOT NULL", "t IS NULL"))
        if random.random() < 0.35:
            where += f" AND {self.conditions.where()}"
        outputs = f"o.k, {random.choice(_OUTPUTS)}"
        return f"SELECT {outputs} FROM {outer} {kind} {self._source()} ON {on} WHERE {where}"

    def lateral(self) -> str:
        outer, on = self._outer()
        inner = self.random.choice(
            (
                f"SELECT t.id, o.k AS given, coalesce(t.a, 0) FROM {self._source()} WHERE {on}",
                f"SELECT t FROM t WHERE {on} ORDER BY t.k DESC, t.id LIMIT 2",
                f"SELECT count(*), max(t.k) FROM t WHERE {on}",
                f"SELECT t.id FROM t WHERE {on} UNION ALL SELECT t.j FROM t WHERE t.k = o.k",
                f"SELECT t.id, u.a FROM t LEFT JOIN t u ON u.k = o.k AND u.id = t.id WHERE {on}",
                f"SELECT t.* FROM rows_of(o.k::{self.schema.key.name}) t WHERE {on}",
            )
        )
        kind = self.random.choice(("JOIN", "LEFT JOIN"))
        return f"SELECT o.k, found.* FROM {outer} {kind} LATERAL ({inner}) found ON true"

    def subselect(self) -> str:
        outer, on = self._outer()
        inner, key = f"FROM {self._source()} WHERE {on}", f"o.k::{self.schema.key.name}"
        return self.random.choice(
            (
                f"SELECT o.k, (SELECT count(*) {inner}) FROM {outer}",
                f"SELECT o.k, ARRAY(SELECT t.id {inner} ORDER BY 1) FROM {outer}",
                f"SELECT o.k FROM {outer} WHERE EXISTS (SELECT {inner})",
                f"SELECT o.k FROM {outer} WHERE NOT EXISTS (SELECT {inner})",
                f"SELECT o.k, 3 IN (SELECT t.a {inner}) FROM {outer}",
                f"SELECT o.k, count_of({key}), sum_of({key}), (SELECT 1 {inner} LIMIT 1)"
                f" FROM {outer}",
            )
        )

    def unreached(self) -> str:
        """A scan that never starts, and whose key would fail if it did."""
        failing = self.schema.key.constant.format("(SELECT fails())")
        scan = f"SELECT count(*) FROM t WHERE t.k = {failing} AND {self.conditions.where(0.3)}"
        return f"SELECT CASE WHEN n >= 0 THEN n ELSE ({scan}) END FROM o"

    def composite(self) -> str:
        first, second = (f"SELECT t.id, t.k FROM t WHERE {self.conditions.where()}" for _ in "12")
        return self.random.choice(
            (
                f"{first} UNION ALL {second}",
                f"{first} EXCEPT {second}",
                f"WITH kept AS MATERIALIZED ({first}) SELECT * FROM kept JOIN ({second}) u"
                " USING (id)",
                f"SELECT id, rank() OVER (PARTITION BY k ORDER BY id) FROM ({first}) u"
                f" WHERE id NOT IN (SELECT id + 1 FROM ({second}) w)",
            )
        )

    def own_change(self) -> str:
        """The statement changes a partition, and then reads the table through a function."""
        self.is_write = True
        leaf = self.random.choice(self.schema.leaves)
        command = self.random.choice(
            ("TRUNCATE {} CASCADE", "DROP TABLE IF EXISTS {} CASCADE", "REINDEX TABLE {}")
        ).format(leaf)
        key = self.conditions.key_parameter(is_exact=True)
        return f"SELECT count_of(after('{command}', {key})) FROM generate_series(1, 3)"

    def update(self) -> str:
        random, conditions = self.random, self.conditions
        assignment = conditions.pick(
            {
                lambda: "a = t.a + 1": 4,
                lambda: f"a = {conditions.column_parameter('j')}, s = 'new'": 2,
                lambda: f"k = {conditions.key_parameter(random.choice((-2, 1)), True)}": 3,
                lambda: f"j = (t.j + 1) % {SECOND_KEYS}": 1.5,
                lambda: "id = t.id + 1000": 1,
                lambda: "hidden = true": 0.5,
            }
        )
        return self._write(f"UPDATE {self._target()} SET {assignment} {self._victims('FROM')}")

    def delete(self) -> str:
        return self._write(f"DELETE FROM {self._target()} {self._victims('USING')}")

    def merge(self) -> str:
        random, key = self.random, self.schema.key.name
        source = f"(SELECT DISTINCT o.k::{key} FROM {self._given_keys()}) o"
        matched = random.choice(
            ("UPDATE SET a = 0", "DELETE", f"UPDATE SET k = {self.conditions.key_constant()}")
        )
        on = " AND ".join(["t.k = o.k", *self.conditions.filters()])
        text = f"MERGE INTO t USING {source} ON {on} WHEN MATCHED AND t.j < 3 THEN {matched}"
        if random.random() < 0.5:
            text += " WHEN NOT MATCHED THEN INSERT (id, k, j) VALUES (5000, o.k, 1)"
        return self._write(text, can_return=self.schema.major >= 17)

    def insert(self) -> str:
        """Into the child, which checks its foreign key, or into t from itself."""
        conditions = self.conditions
        if self.random.random() < 0.6:
            j, id = conditions.column_parameter("j"), conditions.column_parameter("id")
            values = f"{conditions.key_parameter(is_exact=True)}, {j}, {id}"
            return self._write(f"INSERT INTO c VALUES ({values})", can_return=False)
        return self._write(
            f"INSERT INTO t (id, k, j) SELECT t.id + t.j % 2 * 2000, t.k, t.j FROM t"
            f" WHERE {conditions.where()} ON CONFLICT ({self.schema.unique_key})"
            " DO UPDATE SET a = 9"
        )

    def writing_cte(self) -> str:
        self.is_write = True
        delete = f"DELETE FROM t {self._victims('USING')} RETURNING t.k, t.id"
        return f"WITH gone AS ({delete}) SELECT gone.id, t.id FROM gone JOIN t USING (k, id)"

    def _write(self, text: str, can_return: bool = True) -> str:
        self.is_write = True
        returning = f" RETURNING {self.random.choice(_OUTPUTS)}"
        self.returns_rows = self.random.random() < 0.6 and can_return
        return text + returning * self.returns_rows

    def _victims(self, joining: str) -> str:
        chance = self.random.random()
        if chance < 0.4:
            return f"WHERE {self.conditions.by_unique_key()}"
        if chance < 0.8:
            return f"WHERE {self.conditions.where()}"
        outer, on = self._outer()
        return f"{joining} {outer} WHERE {on}"

    def _target(self) -> str:
        return "v t" if self.random.random() < 0.1 else "t"

    def _source(self) -> str:
        sources = ("t", "all_t() t", "v t", "(SELECT *, 1 AS one FROM t) t")
        return self.random.choices(sources, (6, 2, 1, 1))[0]

    def _own_outputs(self) -> str:
        """For a statement that returns each row that it finds, so that effects are certain."""
        special = ("t.tableoid::regclass, t.id", "reports(t.id)", "rejects(t.a)")
        return self.random.choice(_OUTPUTS + special)

    def _lock(self) -> str:
        return f" {self.random.choice(_LOCKS)}" if self.random.random() < 0.25 else ""

    def _given_keys(self) -> str:
        conditions = self.conditions

        def values() -> str:
            makers = (conditions.key_constant, lambda: conditions.key_parameter(is_exact=True))
            chosen = self.random.choices(makers, (3, 1), k=self.random.randint(1, 4))
            return f"(VALUES {', '.join(f'({make()})' for make in chosen)}) o(k)"

        return conditions.pick({lambda: f"unnest({conditions.key_array()}) o(k)": 3, values: 2})

    def _outer(self) -> tuple[str, str]:
        """A few rows named o, and a condition that joins t to them."""
        random = self.random
        on = [f"t.k {random.choices(('=', '>=', '<'), (8, 1, 1))[0]} o.k"]
        on += self.conditions.filters()
        if random.random() < 0.5:
            return self._given_keys(), " AND ".join(on)
        extras = ["t.id = o.id", "t.j = o.j", "allowed(t.a, o.n, (SELECT current_user::text))"]
        # This function looks its type up once if it takes the argument for a constant.
        extras.append("pg_input_is_valid(t.s, o.type_name)" if self.schema.major >= 16 else "true")
        return "o", " AND ".join(on + random.sample(extras, random.randrange(3)))


_KINDS = {
    StatementMaker.lookup: 8,
    StatementMaker.scan: 10,
    StatementMaker.top: 9,
    StatementMaker.extreme: 5,
    StatementMaker.grouping: 6,
    StatementMaker.join: 14,
    StatementMaker.lateral: 8,
    StatementMaker.subselect: 8,
    StatementMaker.unreached: 1,
    StatementMaker.composite: 3,
    StatementMaker.own_change: 1,
    StatementMaker.update: 10,
    StatementMaker.delete: 7,
    StatementMaker.merge: 3,
    StatementMaker.insert: 4,
    StatementMaker.writing_cte: 1,
}


def make_statement(random: Random, schema: Schema) -> Statement:
    maker = StatementMaker(random, schema)
    kind = random.choices(list(_KINDS), list(_KINDS.values()))[0]
    text = kind(maker)
    parameters = tuple(maker.conditions.parameters)
    return Statement(
        kind.__name__, text, parameters, maker.is_ordered, maker.is_write, maker.returns_rows
    )
