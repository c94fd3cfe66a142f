"""The extended protocol's messages one by one, for row limits, which libpq cannot send."""

import socket
import struct
from contextlib import contextmanager

from tools.server import PORT, SUPERUSER

_PROTOCOL_3 = 3 << 16


def _strings(*texts):
    return b"".join(text.encode() + b"\0" for text in texts)


def _message(kind, body=b""):
    return kind + struct.pack("!i", len(body) + 4) + body


def parse(text, statement=""):
    return _message(b"P", _strings(statement, text) + bytes(2))


def bind(portal="", statement=""):
    return _message(b"B", _strings(portal, statement) + bytes(6))


def execute(portal="", limit=0):
    return _message(b"E", _strings(portal) + struct.pack("!i", limit))


@contextmanager
def wire(server, database):
    """Yield a function that sends messages and a Sync, and returns how many rows came."""
    with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as answers:

        def rows_until_ready():
            count = 0
            while True:
                kind, length = struct.unpack("!ci", answers.read(5))
                body = answers.read(length - 4)
                assert kind != b"E", body
                count += kind == b"D"
                if kind == b"Z":
                    return count

        def send(*messages):
            link.sendall(b"".join(messages) + _message(b"S"))
            return rows_until_ready()

        link.connect(f"{server.directory}/.s.PGSQL.{PORT}")
        names = _strings("user", SUPERUSER, "database", database, "")
        link.sendall(_message(b"", struct.pack("!i", _PROTOCOL_3) + names))
        rows_until_ready()
        yield send
