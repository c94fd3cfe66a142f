"""Editing the pages of t_k on disk, into states that only a crash or a failed read would leave."""

import struct
from contextlib import contextmanager

from support.queries import value

PAGE_SIZE = 8192
HEADER_SIZE = 24
INCOMPLETE_SPLIT = 128

# Where a field lies in a page, and its format. The last three are the metapage's.
FIELDS = {
    "lower": (12, "=H"),
    "left": (PAGE_SIZE - 16, "=I"),
    "right": (PAGE_SIZE - 12, "=I"),
    "flags": (PAGE_SIZE - 4, "=H"),
    "version": (28, "=I"),
    "root": (32, "=I"),
    "deduplicates": (64, "=?"),
}


class IndexFile:
    def __init__(self, content):
        self.pages = [
            bytearray(content[start : start + PAGE_SIZE])
            for start in range(0, len(content), PAGE_SIZE)
        ]

    def get(self, block, field):
        position, layout = FIELDS[field]
        return struct.unpack_from(layout, self.pages[block], position)[0]

    def set(self, block, **fields):
        for field, content in fields.items():
            position, layout = FIELDS[field]
            struct.pack_into(layout, self.pages[block], position, content)

    def find_downlink(self, child):
        """Where the root has its line pointer, and where its tuple."""
        root = self.get(0, "root")
        for pointer in range(HEADER_SIZE, self.get(root, "lower"), 4):
            address = struct.unpack_from("=I", self.pages[root], pointer)[0] & 0x7FFF
            if struct.unpack_from("=HH", self.pages[root], address) == (0, child):
                return pointer, address
        raise LookupError(f"the root has no link to block {child}")

    def interrupt_split(self, leaf):
        """As if the leaf had split, and its parent had not yet learnt of the right half."""
        root = self.get(0, "root")
        pointer, _ = self.find_downlink(self.get(leaf, "right"))
        page, end = self.pages[root], self.get(root, "lower")
        page[pointer : end - 4] = page[pointer + 4 : end]
        self.set(root, lower=end - 4)
        self.set(leaf, flags=self.get(leaf, "flags") | INCOMPLETE_SPLIT)

    def orphan(self, leaf):
        """Put a copy in the leaf's place. The leaf itself keeps even its LSN."""
        copy = len(self.pages)
        self.pages.append(bytearray(self.pages[leaf]))
        self.set(self.get(leaf, "left"), right=copy)
        self.set(self.get(leaf, "right"), left=copy)
        _, address = self.find_downlink(leaf)
        struct.pack_into("=HH", self.pages[self.get(0, "root")], address, 0, copy)


@contextmanager
def editing_index(server, db):
    """The server must have no checksums, and must read the changed pages again.

    It does so after CREATE INDEX, which writes past shared buffers.
    """
    path = server.data / value(db, "SELECT pg_relation_filepath('t_k')")
    file = IndexFile(path.read_bytes())
    yield file
    with path.open("r+b") as opened:
        opened.write(b"".join(file.pages))
