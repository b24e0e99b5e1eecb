"""No dead entry escapes a shared sweep of a B-tree, wherever a split moves it."""

import pytest
from engine.kit import Gate, Paused, proof, statement
from engine.trees import SPACING, Tree

from harness.session import wait_for

HELPER_WAITS = """SELECT count(*) = %s FROM pg_stat_activity
                  WHERE datname = current_database() AND wait_event = 'UpkeepIndexAssist'"""


def await_idle(db, processes):
    """They have swept all that is on offer."""
    db.session.wait_for(HELPER_WAITS, processes)


def test_split_into_a_chain_of_blocks_that_the_sweep_has_passed(db):
    tree = Tree(db)
    tree.recycle(10, 40)
    tree.kill_every_other_row()
    leaf = tree.leaf_from(170)
    with Paused(db, db.engine(0), "sweep", key=150) as paused:
        chain = tree.split(leaf)
        assert len(chain) > 3 and max(chain) < 150
    tree.assert_clean()
    assert paused.report["followed"] == len(chain)
    assert not any(map(tree.is_stamped, [leaf, *chain]))


def test_split_into_higher_blocks_that_another_process_has_swept(db):
    """A serial scan may count on coming to those later."""
    tree = Tree(db)
    tree.recycle(150, 190)
    tree.kill_every_other_row()
    with Paused(db, db.engine(1), "sweep", key=5) as paused:
        await_idle(db, 1)
        chain = tree.split(5)
        assert 150 <= min(chain) <= max(chain) < 200
    tree.assert_clean()
    assert paused.report["followed"] == len(chain)
    assert paused.report["helped"] > 0


@pytest.mark.parametrize("workers", [0, 2])
def test_split_into_blocks_that_are_added_during_the_sweep(db, workers):
    tree = Tree(db)
    tree.kill_every_other_row()
    length = tree.length()
    with Paused(db, db.engine(workers), "sweep", key=5) as paused:
        assert min(tree.split(5)) >= length
    tree.assert_clean()
    assert paused.report["swept"] == length - 1


def test_split_just_before_the_cycle_begins_is_below_the_length(db):
    """Such a split stamps nothing."""
    tree = Tree(db)
    tree.kill_every_other_row()
    with Paused(db, db.engine(0), "cycle") as paused:
        assert not any(map(tree.is_stamped, tree.split(5)))
    tree.assert_clean()
    assert paused.report["swept"] == tree.length() - 1


def test_split_of_a_leaf_that_is_marked_and_not_yet_followed(db):
    """By then the sweep is over, and the cycle ID must still be in force."""
    tree = Tree(db)
    tree.recycle(10, 60)
    tree.kill_every_other_row()
    session = db.engine(0)
    at_barrier = Gate(db, "barrier")
    with Paused(db, session, "sweep", key=150) as paused:
        first, *_ = tree.split(tree.leaf_from(170), new_per_key=1)
        paused.gate.open()
        at_barrier.wait()
        assert max(tree.split(first)) < 150
        at_barrier.open()
    tree.assert_clean()


def test_chain_through_a_block_that_is_still_to_be_swept(db):
    """The first batch ends early. Its owner leaves the block to a later one."""
    tree = Tree(db, leaves=700)
    tree.recycle(650, 690)
    tree.kill_every_other_row()
    tree.empty(20, 350)
    deleting = Gate(db, "delete")
    with Paused(db, db.engine(0), "sweep", key=5) as paused:
        chain = tree.split(5)
        paused.gate.open()
        deleting.wait()
        assert min(chain) >= 650 and all(map(tree.is_stamped, chain))
        assert not tree.is_stamped(5)
        deleting.open()
    tree.assert_clean()
    assert paused.report["followed"] == 0


def test_marks_that_each_stand_for_several_blocks(db):
    """So little memory has 2,048 bits for each set."""
    tree = Tree(db, leaves=2100)
    tree.recycle(1003, 1040)
    tree.empty(1500, 1510)
    leaf = tree.leaf_from(2100)
    keys = tree.keys(leaf)
    db.run(f"DELETE FROM t WHERE id BETWEEN {keys[1]} AND {keys[-1]}")
    deleted_before = len(tree.pages("d", "D"))
    session = db.engine(3, maintenance_work_mem="64kB")
    with Paused(db, session, "sweep", "INDEX_CLEANUP ON", key=leaf) as paused:
        await_idle(db, 3)
        chain = tree.split(leaf)
        assert max(chain) < 1050
        assert chain[0] % 2 == 1, "the marked block must not be the first of its mark"
    tree.assert_clean()
    assert paused.report["followed"] == len(chain)
    assert len(tree.pages("d", "D")) >= deleted_before - len(chain) - 1 + 9


def test_scan_that_pins_a_leaf_with_nothing_left_to_remove_is_waited_for(db):
    """It has copied TIDs that a split then moved, and would take their rows for visible."""
    tree = Tree(db)
    db.run("VACUUM t")
    keys = tree.keys(5)
    db.run(f"DELETE FROM t WHERE id BETWEEN {keys[-6]} AND {keys[-1]}")
    expected = db.value("SELECT count(*) FROM t WHERE id > %s", keys[0])
    reader = tree.scan_from(keys[0])

    db.run(f"INSERT INTO t SELECT {keys[0]} + g, repeat('y', 280) FROM generate_series(1, 9) g")
    assert max(tree.keys(5)) < keys[-6]

    session = db.engine(0)
    running = session.start(statement(session, "INDEX_CLEANUP ON"))
    waits = (
        "SELECT wait_event IN ('BufferPin', 'BufferCleanup') FROM pg_stat_activity WHERE pid = %s"
    )
    wait_for(lambda: running.done() or db.value(waits, session.pid), "the vacuum's wait")
    assert len(reader.rows("FETCH ALL FROM scan")) == expected
    reader.run("COMMIT")
    assert proof(session, running.result())["swept"] > 0
    tree.assert_clean()


def test_sweeper_stays_away_from_a_sibling_that_another_waits_for(db):
    """The server lets only one process wait for a page's cleanup lock."""
    tree = Tree(db)
    tree.recycle(150, 190)
    tree.kill_every_other_row()
    at_leaf = Gate(db, "sweep", 5)
    with Paused(db, db.engine(1), "sweep") as paused:
        sibling, *_ = tree.split(5, new_per_key=1)
        live_key = next(key for key in tree.keys(sibling) if key % SPACING)
        reader = tree.scan_from(live_key)
        paused.gate.open()
        db.wait_for_event(db.cluster.installation.pin_wait_event)
        at_leaf.open()
        wait_for(lambda: paused.running.done() or db.value(HELPER_WAITS, 1), "the other's end")
        reader.run("COMMIT")
    tree.assert_clean()
