"""Seeded histories of every kind of write, to a table t whose rows come from the table pool."""

from random import Random

import psycopg

from support.inserts import copy_in, copy_out

POOL_ROWS = 1500


def create_tables(db, declaration, key, edges=(), persistence=""):
    """The key is an expression of g. The edges, given as text, are strewn among its values."""
    cast = declaration.partition(" COLLATE ")[0]
    db.execute(f"""
        CREATE {persistence} TABLE t (
            id int PRIMARY KEY, k {declaration}, v int DEFAULT 0, pad text DEFAULT repeat('x', 60));
        CREATE TABLE pool (n int, id int, k {declaration})""")
    db.execute(
        f"""INSERT INTO pool
            SELECT g, g * 7919 %% 10007, CASE WHEN g %% 11 = 0 AND g / 11 <= cardinality(edges)
                THEN edges[g / 11] ELSE ({key.replace("%", "%%")})::text END::{cast}
            FROM generate_series(1, {POOL_ROWS}) g, (SELECT %s::text[] AS edges) given""",
        [list(edges)],
    )


class History:
    """Each method returns a statement. A COPY is given as the query that makes its input."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.used = 0

    def statements(self):
        yield self.insert_select(POOL_ROWS // 3)
        kinds = [
            *(self.insert_one, self.insert_values, self.insert_select, self.copy, self.copy),
            *(self.upsert, self.insert_new, self.merge, self.roll_back, self.repeat_key),
            *(self.update_key, self.update_other, self.update_other, self.checkpoint),
        ]
        for removal in (self.delete_run, self.delete_scattered):
            yield from (kind() for kind in self.random.sample(kinds, len(kinds)))
            yield from (removal(), self.vacuum(), self.refill())
        yield from (self.update_other(), self.vacuum(), self.insert_select(POOL_ROWS))

    def new_rows(self, count, again=0):
        """The next rows of the pool, behind so many that were used before."""
        first, self.used = self.used - again + 1, self.used + count
        return f"SELECT id, k FROM pool WHERE n BETWEEN {first} AND {self.used}"

    def some(self, one_in):
        return f"id % {one_in} = {self.random.randrange(one_in)}"

    def insert_one(self):
        return self.insert_select(1)

    def insert_values(self):
        listed = [self.new_rows(1) for _ in range(4)]
        values = (f"((SELECT id FROM ({row}) r), (SELECT k FROM ({row}) r))" for row in listed)
        return f"INSERT INTO t VALUES {', '.join(values)}"

    def insert_select(self, count=60):
        return f"INSERT INTO t {self.new_rows(count)}"

    def copy(self):
        return self.new_rows(70)

    def upsert(self):
        new = self.new_rows(30, again=30)
        return f"INSERT INTO t {new} ON CONFLICT (id) DO UPDATE SET v = t.v + 1"

    def insert_new(self):
        return f"INSERT INTO t {self.new_rows(30, again=30)} ON CONFLICT DO NOTHING"

    def merge(self):
        return f"""
            MERGE INTO t USING ({self.new_rows(30, again=30)}) s ON t.id = s.id
            WHEN MATCHED AND s.{self.some(3)} THEN DELETE
            WHEN MATCHED THEN UPDATE SET id = -t.id
            WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.k)"""

    def roll_back(self):
        """Later rows meet these keys' dead entries."""
        statement = f"BEGIN; {self.insert_select(20)}; ROLLBACK"
        self.used -= 20
        return statement

    def repeat_key(self):
        return f"INSERT INTO t SELECT id + 20000, k FROM t WHERE {self.some(50)}"

    def update_key(self):
        """Rows take keys that no row has had."""
        return f"""
            UPDATE t SET k = new.k
            FROM (SELECT k, row_number() OVER () FROM ({self.new_rows(25)}) r) new
            JOIN (SELECT id, row_number() OVER (ORDER BY id) FROM t WHERE {self.some(9)}) old
                USING (row_number)
            WHERE t.id = old.id"""

    def update_other(self):
        return f"UPDATE t SET v = v + 1 WHERE {self.some(4)}"

    def delete_run(self):
        run = f"SELECT id FROM t ORDER BY k, id OFFSET {self.random.randrange(200)} LIMIT 450"
        return f"DELETE FROM t WHERE id = ANY (ARRAY({run}))"

    def delete_scattered(self):
        return f"DELETE FROM t WHERE {self.some(3)}"

    def refill(self):
        """Old keys return, in space that VACUUM has freed."""
        missing = "id NOT IN (SELECT id FROM t)"
        return f"""
            INSERT INTO t SELECT id, k FROM pool
            WHERE n <= {POOL_ROWS // 3} AND {missing} ORDER BY id"""

    def vacuum(self):
        return "VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) t"

    def checkpoint(self):
        """The next change to each page logs its image."""
        return "CHECKPOINT"


def play(db, seed):
    """Return each statement's row count or error."""
    outcomes = []
    for statement in History(seed).statements():
        try:
            if statement.startswith("SELECT"):
                outcomes.append(copy_in(db, "t (id, k)", copy_out(db, statement)))
            else:
                outcomes.append(db.execute(statement).rowcount)
        except (psycopg.IntegrityError, psycopg.errors.ObjectNotInPrerequisiteState) as error:
            outcomes.append((error.sqlstate, error.diag.message_detail))
            db.execute("ROLLBACK")
    return outcomes
