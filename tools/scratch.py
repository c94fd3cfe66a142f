"""A server for trying things by hand, which keeps its data between builds."""

import argparse
import shutil

from tools import postgres
from tools.server import Server
from tools.stage import stage, workspace
from tools.system import HarnessError, run_main


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["build", "start", "stop", "remove"])
    parser.add_argument("settings", nargs="*", metavar="name=value")
    parser.add_argument("--pg", help="18, 18-assert or the path of a pg_config")
    arguments = parser.parse_intermixed_args()
    if malformed := [setting for setting in arguments.settings if "=" not in setting]:
        raise HarnessError(f'a setting is written name=value, not "{malformed[0]}"')

    installation = postgres.get(arguments.pg)
    directory = workspace(installation) / "scratch"
    if arguments.action == "build":
        print(stage(installation).pg_config)
    elif arguments.action == "start":
        settings = dict(setting.split("=", 1) for setting in arguments.settings)
        _restart(Server(stage(installation), directory, settings))
    else:
        Server(installation, directory).stop()
        if arguments.action == "remove":
            shutil.rmtree(directory)


def _restart(server: Server) -> None:
    if not server.data.exists():
        server.initdb()
    server.restart()
    with server.connect() as connection:
        connection.execute("CREATE EXTENSION IF NOT EXISTS pg_stride")
    variables = " ".join(f"{name}={value}" for name, value in server.client_environment.items())
    print(f"# {server.postgres.version} is running; its log is {server.log}")
    print(f'export {variables} PATH={server.postgres.config["BINDIR"]}:"$PATH"')


if __name__ == "__main__":
    run_main(main)
