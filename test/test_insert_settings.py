"""Who may switch our insertion on, and what pg_stride_indexes says of where it applies."""

import psycopg
import pytest

from support.inserts import INSERTING, copy_in, copy_out, counting_inserts, insertion
from support.queries import value
from support.settings import set_all

UNKNOWN_ORDER = "the key cache does not know the order of column span"


def create(db, persistence="", columns="k"):
    db.execute(f"""
        CREATE {persistence} TABLE t (k int, span interval GENERATED ALWAYS AS
            (k * interval '1s') STORED);
        INSERT INTO t SELECT hashint4(g) FROM generate_series(1, 500) g;
        CREATE INDEX t_k ON t ({columns}) WITH (fillfactor = 30)""")


def ours_in_a_copy(db):
    with counting_inserts(db) as made:
        copy_in(db, "t", copy_out(db, "SELECT hashint4(-g) FROM generate_series(1, 50) g"))
    return made.ours


def test_only_a_superuser_switches_it_on(db):
    create(db)
    assert value(db, "SHOW pg_stride.enable_insert") == "off"
    db.execute("SET ROLE pg_write_all_data")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute(INSERTING)
    assert ours_in_a_copy(db) == 0
    db.execute(f"RESET ROLE; {INSERTING}; SET ROLE pg_write_all_data")
    assert ours_in_a_copy(db) == 50


@pytest.mark.parametrize("switch", ["enable_insert", "enabled", "enable_key_cache"])
def test_a_switch_stops_it_though_the_index_is_attached(db, switch):
    create(db)
    db.execute(INSERTING)
    assert ours_in_a_copy(db) == 50
    set_all(db, {f"pg_stride.{switch}": "off"})
    assert insertion(db, "t_k") == (False, f"pg_stride.{switch} is off")
    assert ours_in_a_copy(db) == 0


@pytest.mark.parametrize(
    ("persistence", "columns", "why_not"),
    [
        ("", "k", None),
        ("UNLOGGED", "k DESC", None),
        ("", "k, span", None),
        ("", "span, k", UNKNOWN_ORDER),
        ("TEMP", "k", "temporary indexes are not kept in the key cache"),
    ],
)
def test_the_view_says_which_indexes_get_it(db, persistence, columns, why_not):
    create(db, persistence, columns)
    db.execute(INSERTING)
    assert insertion(db, "t_k") == (why_not is None, why_not)
    assert ours_in_a_copy(db) == (0 if why_not else 50)


def test_it_needs_memory_for_the_cache(make_server):
    with make_server({"pg_stride.cache_size": 0, "pg_stride.enable_insert": "on"}).connect() as db:
        create(db)
        why_not = "pg_stride.cache_size leaves no memory for the key cache"
        assert insertion(db, "t_k") == (False, why_not)
        assert ours_in_a_copy(db) == 0


def test_an_invalid_index_is_promised_nothing(db):
    create(db)
    db.execute(INSERTING)
    with pytest.raises(psycopg.errors.UniqueViolation):
        db.execute("CREATE UNIQUE INDEX CONCURRENTLY failed ON t ((k % 2))")
    assert insertion(db, "failed") == (False, "the index is not valid")
