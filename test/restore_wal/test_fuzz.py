"""The checks meet damaged files. The server's own reader is the judge of what they let pass."""

import random
from collections import Counter

import pytest
import wal_mutation
from restore_wal.archives import FATAL, new_directory
from wal_mutation import PAGE, RECORD_KIND, SEEDS

ROUNDS = 160


def damage(chance, segment, records):
    """Return whether the checksum was made to hide it."""
    used = records[-1].end
    page = chance.choice([0, (used - 1) // PAGE, chance.randrange(-(-used // PAGE))]) * PAGE
    record = chance.choice([records[0], records[-1], *chance.sample(records, 4)])
    kind = chance.choice(["page", "page", "record", "sealed", "stretch", "length"])
    if kind == "page":
        wal_mutation.damage_page_header(chance, segment, page)
    elif kind == "record":
        wal_mutation.damage_record(chance, segment, record, sealed=False)
    elif kind == "sealed":
        wal_mutation.damage_record(chance, segment, record, sealed=True, spared=RECORD_KIND)
    elif kind == "stretch":
        wal_mutation.damage_stretch(chance, segment, 0, used)
    else:
        del segment[chance.choice([chance.randrange(64), chance.randrange(len(segment))]) :]
    return kind == "sealed"


class Delivery:
    """An archive of one file, and restore-wal's verdict on it."""

    def __init__(self, recovery, name):
        self.recovery = recovery
        self.name = name
        self.file = new_directory(recovery.work / name) / name

    def verdict(self, content):
        self.file.write_bytes(content)
        self.file.chmod(0o644)
        result = self.recovery.request(self.name, "--retries=0", f"cp {self.file.parent}/%f %p")
        restored = self.recovery.cluster.data / "pg_wal/RECOVERYXLOG"
        if result.returncode != 0:
            assert (result.returncode, restored.exists()) == (FATAL, False), result.stderr
            return "damaged" if "damaged near" in result.stderr else "wrong"
        assert restored.read_bytes() == content.ljust(2**20, b"\0")
        return "unfinished" if "although" in result.stderr else "sound"

    def as_the_server_reads_it(self):
        result = self.recovery.cluster.run("pg_waldump", "--stats", self.file, check=False)
        return result.returncode, result.stdout


@pytest.mark.parametrize("seed", SEEDS)
def test_no_damage_passes_that_would_end_recovery(recovery, seed):
    delivery = Delivery(recovery, recovery.archive.self_contained())
    sound = (recovery.archive.directory / delivery.name).read_bytes()
    records = wal_mutation.records_of(sound)
    assert delivery.verdict(sound) == "sound"
    expected = delivery.as_the_server_reads_it()
    assert expected[0] == 0

    chance = random.Random(seed)
    verdicts = Counter()
    for _ in range(ROUNDS):
        segment = bytearray(sound)
        sealed = damage(chance, segment, records)
        verdict = delivery.verdict(segment)
        verdicts["sealed" if sealed else verdict] += 1
        if sealed:
            assert verdict == "sound"
        elif verdict == "sound":
            assert delivery.as_the_server_reads_it() == expected
    assert verdicts.keys() >= {"sealed", "damaged", "wrong", "unfinished"}, verdicts


@pytest.mark.parametrize("seed", SEEDS)
def test_heavy_damage_always_gets_a_verdict(recovery, seed):
    """Also in segments that end or begin within a record."""
    chance = random.Random(seed)
    verdicts = Counter()
    for name in recovery.archive.segments[3:6]:
        delivery = Delivery(recovery, name)
        sound = (recovery.archive.directory / name).read_bytes()
        records = wal_mutation.records_of(sound)
        for _ in range(ROUNDS // 8):
            segment = bytearray(sound)
            for record in chance.sample(records, 5):
                wal_mutation.damage_record(chance, segment, record, sealed=True)
            while len(segment) == len(sound) and chance.random() < 0.6:
                damage(chance, segment, records)
            verdicts[delivery.verdict(segment)] += 1
    assert verdicts.keys() >= {"sound", "damaged", "wrong"}, verdicts
