"""The worker decodes damaged WAL, from the spool, while replay reads the sound original."""

import os
import random
import signal
from collections import Counter

import pytest
import wal_mutation
from prefetch.scenario import Scenario, status
from restore_wal.archives import SPOOL
from wal_mutation import PAGE, PAGE_TIMELINE, SEEDS

from harness.session import wait_for

ROUNDS = 300
RECORDS_IN_A_ROUND = 8
DECODED = """
    SELECT (pg_last_wal_replay_lsn() - '0/0' + distance_bytes)::bigint
    FROM upkeep.prefetch WHERE state = 'waiting for WAL'"""


def write_varied_wal(session):
    """Less than a segment: images, new pages, records of several blocks and of none."""
    session.run("CREATE TABLE varied (id int PRIMARY KEY, body text)")
    for step in range(30):
        session.run(
            f"SET wal_compression = {'pglz' if step % 2 else 'off'}",
            f"UPDATE t SET n = n + 1 WHERE id % 300 = {step}",
            f"INSERT INTO varied SELECT {step} + 100 * i, md5(i::text)"
            " FROM generate_series(1, 30) i",
            f"UPDATE varied SET id = -id WHERE id % 500 = {step}",
            f"DELETE FROM varied WHERE id % 700 = {step}",
            f"SELECT pg_logical_emit_message(true, '', repeat('x', {step * 300}))",
        )
    session.run("VACUUM varied")


def damage(chance, segment, records):
    """Spare the first record. Return the ends of those whose checksum hides their damage."""
    sealed = []
    for record in sorted(chance.sample(records[1:], 3), key=lambda record: record.start):
        original = record.read(segment)
        wal_mutation.damage_record(chance, segment, record, sealed=True)
        if wal_mutation.is_switch(record.read(segment)):
            record.write(segment, original)  # It would send the worker past the other rounds.
        else:
            sealed.append(record.end)

    page = records[-1].start // PAGE * PAGE
    if page >= records[0].end and chance.random() < 0.5:
        # So would a later timeline.
        wal_mutation.damage_page_header(chance, segment, page, spared=PAGE_TIMELINE)
    elif chance.random() < 0.2:
        wal_mutation.damage_record(chance, segment, chance.choice(records[1:]), sealed=False)
    elif chance.random() < 0.2:
        wal_mutation.damage_stretch(chance, segment, records[0].end, records[-1].end)
    return sealed


def publish(file, content):
    file.with_suffix(".new").write_bytes(content)
    file.with_suffix(".new").chmod(0o644)
    file.with_suffix(".new").rename(file)


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_wal_never_ends_the_worker(new_cluster, seed):
    scenario = Scenario(new_cluster, {"full_page_writes": "on"})
    standby = scenario.replica()
    scenario.session.run("SELECT pg_switch_wal()")
    scenario.pass_gate()
    scenario.session.run("SELECT pg_switch_wal()")
    write_varied_wal(scenario.session)
    ((name, base),) = scenario.session.rows(
        "SELECT file_name, (lsn - '0/0' - file_offset)::bigint"
        " FROM pg_switch_wal() lsn, pg_walfile_name_offset(lsn)"
    )
    sound = (scenario.primary.data / "pg_wal" / name).read_bytes()
    records = wal_mutation.records_of(sound)
    assert len(records) > ROUNDS * RECORDS_IN_A_ROUND
    (standby.data / SPOOL).mkdir()
    publish(standby.data / SPOOL / name, b"not yet")

    chance = random.Random(seed)
    outcomes = Counter()
    with scenario.holding(standby):
        session = standby.start().connect()
        session.wait_for("SELECT pg_last_wal_receive_lsn() - '0/0' >= %s", base + records[-1].end)
        pid = wait_for(lambda: status(session)["pid"], "the worker")

        # Each round mends the one before, and adds a few records to the end of the WAL.
        for first in range(0, ROUNDS * RECORDS_IN_A_ROUND, RECORDS_IN_A_ROUND):
            added = records[first : first + RECORDS_IN_A_ROUND]
            segment = bytearray(sound[: added[-1].end].ljust(len(sound), b"\0"))
            sealed = damage(chance, segment, added)
            publish(standby.data / SPOOL / name, segment)
            os.kill(pid, signal.SIGHUP)  # It ends the worker's nap.
            reached = session.wait_for(
                f"SELECT max(at) - %s FROM ({DECODED}) d (at) WHERE at >= %s",
                base,
                base + added[0].end,
            )
            outcomes["decoded though damaged"] += sum(end <= reached for end in sealed)
            outcomes["refused"] += reached < added[-1].end

        assert outcomes["decoded though damaged"] > ROUNDS / 2, outcomes
        assert outcomes["refused"] > ROUNDS / 4, outcomes
    scenario.check(standby)
    assert status(session)["pid"] == pid
