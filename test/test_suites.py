"""Runs each pg_regress test in sql/ and each isolation spec in specs/, in a database of its own."""

from pathlib import Path

import pytest

from tools.stage import workspace
from tools.system import run

HERE = Path(__file__).parent


def names(pattern):
    return sorted(file.stem for file in HERE.glob(pattern))


def run_driver(driver, name, server, database):
    output = workspace(server.postgres) / "output"
    output.mkdir(exist_ok=True)
    result = run(
        server.postgres.program(driver),
        f"--bindir={server.postgres.config['BINDIR']}",
        f"--inputdir={HERE}",
        f"--outputdir={output}",
        f"--dbname={database}",
        "--use-existing",
        name,
        cwd=output,
        env=server.client_environment,
        check=False,
    )
    if result.returncode != 0:
        differences = output / "regression.diffs"
        pytest.fail(
            f"{differences.read_text() if differences.exists() else ''}{result.stdout}\n"
            f"To accept the output: cp {output}/results/{name}.out test/expected/",
            pytrace=False,
        )


@pytest.mark.parametrize("name", names("sql/*.sql"))
def test_regress(name, server, database):
    run_driver("pg_regress", name, server, database)


@pytest.mark.parametrize("name", names("specs/*.spec"))
def test_isolation(name, server, database):
    run_driver("pg_isolation_regress", name, server, database)
