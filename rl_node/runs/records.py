"""An append-only file of checksummed records, in which damage costs only the records that it touches."""

import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from rl_node.runs import durable

MAGIC = b"\x89RLN"
HEADER = struct.Struct("<4sII")  # the magic, the payload's length and its CRC-32


def append_record(path: Path, payload: bytes) -> int:
    """Returns, once the record is on disk, the bytes that it took."""
    durable.append(path, HEADER.pack(MAGIC, len(payload), zlib.crc32(payload)) + payload)
    return HEADER.size + len(payload)


def holds_records(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


@dataclass
class Scan:
    path: Path
    payloads: list[memoryview] = field(default_factory=list)
    skipped: int = 0  # unreadable bytes between records
    end: int = 0  # of the last good record
    tail: bytes = b""  # whatever follows it

    def problems(self, run: Path) -> list[str]:
        name = self.path.relative_to(run)
        inside = [f"{name}: {self.skipped} bytes are damaged, and are skipped"] * bool(self.skipped)
        return inside + [f"{name}: the last {len(self.tail)} bytes are torn or damaged"] * bool(self.tail)

    def drop_tail(self, run: Path) -> None:
        if self.tail:
            durable.write_synced(durable.aside(run, self.path), self.tail)
            with self.path.open("r+b") as file:
                file.truncate(self.end)


def scan(path: Path) -> Scan:
    content, found = durable.read(path) or b"", Scan(path)
    position = content.find(MAGIC)
    while 0 <= position <= len(content) - HEADER.size:
        _, length, checksum = HEADER.unpack_from(content, position)
        start = position + HEADER.size
        payload = memoryview(content)[start : start + length]
        if 0 < length == len(payload) and zlib.crc32(payload) == checksum:
            found.payloads.append(payload)
            found.skipped += position - found.end
            position = found.end = start + length
        else:
            position += 1
        position = content.find(MAGIC, position)
    found.tail = content[found.end :]
    return found
