"""pgaudit writes stock's lines for partitions, foreign keys and short statements."""

from contextlib import contextmanager

import pytest

from support import foreign_keys, plan_kinds, short
from support.neighbours import AFTER, LOAD_ORDERS, require_installed, server_beside
from support.plan_kinds import STATEMENTS, each_of, observe
from support.queries import collect_notices
from support.settings import set_all

AUDITS = {
    "session": {"pgaudit.log": "all", "pgaudit.log_parameter": "on"},
    "relations": {"pgaudit.log": "all", "pgaudit.log_relation": "on"},
    "rows": {"pgaudit.log": "read, write", "pgaudit.log_relation": "on", "pgaudit.log_rows": "on"},
    "objects": {"pgaudit.role": "auditor"},
}


@pytest.fixture(scope="module", params=LOAD_ORDERS)
def order(request):
    return request.param


@pytest.fixture(scope="module")
def shared_server(request, postgres, order):
    require_installed(request.config, "pgaudit")
    options = {"pgaudit.log_client": "on", "pgaudit.log_level": "notice"}
    with server_beside(postgres, "pgaudit", order, options) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def tables(shared_server, module_database):
    with shared_server.connect(module_database) as db:
        db.execute("CREATE EXTENSION pgaudit; CREATE ROLE auditor")
        plan_kinds.create_tables(db)
        db.execute("GRANT ALL ON ALL TABLES IN SCHEMA public TO auditor")


@pytest.mark.parametrize("audit", AUDITS)
@each_of(STATEMENTS)
def test_lines_are_stocks(server, module_database, statement, audit):
    @contextmanager
    def auditing(db):
        set_all(db, AUDITS[audit])
        notices, lines = collect_notices(db), []
        yield lines
        # On 15 it also lists the partitions in the plan, which no privilege is checked on.
        lines.extend(line for line in notices if ",MISC,???,TABLE," not in line)

    stock, ours = observe(server, module_database, statement, auditing)
    assert sum(line.startswith("AUDIT: ") for line in stock) >= len(statement.keys)
    assert ours == stock


@pytest.mark.parametrize("audit", AUDITS)
def test_foreign_key_checks_are_audited(module_db, audit):
    setup = foreign_keys.tables() + "GRANT ALL ON parent TO auditor"
    steps = [f"SET {name} = '{setting}'" for name, setting in AUDITS[audit].items()]
    steps += [foreign_keys.insert(1, 1, 1), foreign_keys.copy(2)]
    ours = foreign_keys.assert_like_stock(module_db, setup, *steps, checks=(0, 0))
    assert str(ours.events).count("FOR KEY SHARE") >= 4


@pytest.mark.parametrize("audit", AUDITS)
def test_short_statements_are_audited(module_db, order, audit):
    setup = f"""{short.TABLE} GRANT ALL ON t TO auditor;
        CREATE FUNCTION f(key int) RETURNS int LANGUAGE plpgsql
            AS 'DECLARE r int; BEGIN SELECT abs(v) INTO r FROM t WHERE k = key; RETURN r; END'"""
    steps = [f"SET {name} = '{setting}'" for name, setting in AUDITS[audit].items()]
    steps += [f"PREPARE q AS {short.LOOKUP}", "EXECUTE q(1)", "EXECUTE q(2)"]
    served = order == AFTER
    steps += [short.resumed(f"EXECUTE q({k})", served) for k in (3, 30, 4)]
    steps += [short.resumed("SELECT f(g) FROM generate_series(1, 5) g", 3 * served)]
    events = short.assert_like_stock(module_db, setup, *steps)
    assert str(events).count(",READ,SELECT,") >= 10
