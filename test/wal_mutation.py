"""Seeded damage to real WAL, for the fuzz tests."""

import os
import struct
from dataclasses import dataclass

# Each seed is one more run of each fuzz test.
SEEDS = range(int(os.environ.get("UPKEEP_FUZZ_SEEDS", "1")))

PAGE = 8192
SHORT_PAGE_HEADER = 24
LONG_PAGE_HEADER = 40
PAGE_TIMELINE = range(4, 8)
RECORD_HEADER = 24
RECORD_KIND = range(16, 18)
RECORD_CRC = range(20, 24)
SWITCH = b"\x40\x00"

# Among them are the limits of lengths and block IDs, and the global tablespace's OID.
TELLING_VALUES = [0, 1, 15, 32, 33, 127, 128, 252, 254, 255, 1664, 8192, 65535, 2**31, 2**32 - 1]


def _crc_of_byte(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


CRC_TABLE = [_crc_of_byte(value) for value in range(256)]


def seal(record):
    """Give a record the checksum of what it now holds."""
    crc = 0xFFFFFFFF
    for byte in record[RECORD_HEADER:] + record[: RECORD_CRC.start]:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    struct.pack_into("=I", record, RECORD_CRC.start, crc ^ 0xFFFFFFFF)


def is_switch(record):
    return bytes([record[RECORD_KIND[0]] & 0xF0, record[RECORD_KIND[1]]]) == SWITCH


def scribble(chance, data, places):
    """Change up to four neighbouring bytes, all among these places."""
    start = chance.choice(places)
    old = bytes(data[start : start + 4])
    new = chance.choice(
        [
            bytes([old[0] ^ 1 << chance.randrange(8)]),
            chance.randbytes(chance.randint(1, 4)),
            struct.pack("=I", chance.choice(TELLING_VALUES))[: chance.choice([1, 2, 4])],
        ]
    )
    for place, byte in enumerate(new, start):
        if place in places:
            data[place] = byte
    if data[start : start + 4] == old:
        data[start] ^= 1


def align(offset):
    return -(-offset // 8) * 8


@dataclass
class Record:
    """Where a record lies in its segment: in one piece on each page."""

    pieces: list[slice]

    @property
    def start(self):
        return self.pieces[0].start

    @property
    def end(self):
        return align(self.pieces[-1].stop)

    def read(self, segment):
        return bytearray().join(segment[piece] for piece in self.pieces)

    def write(self, segment, record):
        for piece in self.pieces:
            length = piece.stop - piece.start
            segment[piece], record = record[:length], record[length:]


def _span(offset, length):
    pieces = []
    while length > 0:
        offset += SHORT_PAGE_HEADER if offset % PAGE == 0 else 0
        pieces.append(slice(offset, min(offset + length, offset // PAGE * PAGE + PAGE)))
        length -= pieces[-1].stop - offset
        offset = pieces[-1].stop
    return Record(pieces)


def records_of(segment):
    """Those that lie wholly in a sound segment."""
    (continued,) = struct.unpack_from("=I", segment, 16)
    offset = _span(LONG_PAGE_HEADER, continued).end if continued else LONG_PAGE_HEADER
    records = []
    while offset < len(segment):
        record = _span(offset, *struct.unpack("=I", _span(offset, 4).read(segment)))
        if record.end > len(segment):
            break
        records.append(record)
        offset = len(segment) if is_switch(record.read(segment)) else record.end
    return records


def damage_record(chance, segment, record, sealed, spared=()):
    """Mostly its headers, which are what readers interpret. Sealing keeps its length."""
    content = record.read(segment)
    end = len(content) if chance.random() < 0.2 else min(len(content), RECORD_HEADER + 40)
    spared = {*spared, *range(4), *RECORD_CRC} if sealed else set(spared)
    scribble(chance, content, [place for place in range(end) if place not in spared])
    if sealed:
        seal(content)
    record.write(segment, content)


def damage_page_header(chance, segment, page, spared=()):
    length = SHORT_PAGE_HEADER if page else LONG_PAGE_HEADER
    scribble(chance, segment, [page + place for place in range(length) if place not in spared])


def damage_stretch(chance, segment, start, end):
    """As a torn write or a misplaced one would."""
    start = chance.randrange(start, end)
    length = min(chance.choice([8, 512, 4096, 3 * PAGE]), len(segment) - start)
    source = chance.randrange(len(segment) - length + 1)
    choices = [bytes(length), chance.randbytes(length), segment[source : source + length]]
    segment[start : start + length] = chance.choice(choices)
