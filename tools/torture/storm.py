"""The vacuums and faults of one round, up to its crash."""

import time
from collections.abc import Callable, Sequence

from tools.torture.actor import Actor
from tools.torture.faults import Faults
from tools.torture.model import Model
from tools.torture.node import Node
from tools.torture.readers import StandbyReader
from tools.torture.replicas import Standby
from tools.torture.schema import Table
from tools.torture.splits import aim_splits
from tools.torture.vacuums import Vacuums
from tools.torture.writer import Writer

Event = Callable[[], None]


class Storm:
    def __init__(
        self, primary: Node, model: Model, vacuums: Vacuums, actors: Sequence[Actor]
    ) -> None:
        self.model, self.vacuums, self.actors, self.chance = model, vacuums, actors, vacuums.chance
        self.primary = primary
        self.writers = [actor for actor in actors if isinstance(actor, Writer)]
        self.faults = Faults(primary, vacuums, model.tables, self.cue)

    def await_writers(self) -> None:
        for writer in self.writers:
            writer.finish_step()

    def await_actors(self) -> None:
        """They then rest until the next cue."""
        for actor in self.actors:
            actor.finish_step()

    def cue(self) -> None:
        """Give the next vacuum something to do, and company."""
        self.await_writers()
        for actor in self.actors:
            actor.cue()

    def vacuum_once(self) -> None:
        self.cue()
        table = self.chance.choice(self.model.tables)
        self.vacuums.start(self.chance.choice((table, *table.partitions)))
        self.vacuums.finish()

    def set_fillfactor(self, table: Table, percent: int) -> None:
        for leaf in table.leaves:
            self.vacuums.control.run(f"ALTER TABLE {leaf.name} SET (fillfactor = {percent})")

    def pause(self) -> None:
        def let_others_work() -> None:
            for _ in range(2):
                for actor in self.actors:
                    actor.cue()
                time.sleep(0.01)

        self.faults.pause(let_others_work)

    def squeeze(self, standby: Standby) -> None:
        """Work on a table whose indexes have lost rows that its pages still have.

        Stock never leaves a table like that, and chance alone seldom makes use of it. Here a
        standby's snapshot needs those rows, and their neighbours die and are pruned.
        """
        self.await_actors()
        vacuums, writer = self.vacuums, self.chance.choice(self.writers)
        if not writer.is_at_work():
            return
        table = self.chance.choice(self.model.logged_tables)
        thorough = {"INDEX_CLEANUP": "on", "TRUNCATE": False, "pg_upkeep.write_once": "on"}

        # Whatever else there is to prune would cancel the snapshot anyway.
        vacuums.start(table, **thorough)
        vacuums.finish()
        # Readers prune a page only if it is fuller than this.
        self.set_fillfactor(table, 10)
        standby.catch_up(vacuums.control)
        witness = StandbyReader(standby.cluster, self.model, self.chance)
        expected = witness.take_snapshot(table)
        writer.thin_out(table)

        vacuums.close_gate(table, "finish", only_workers=False)
        vacuums.start(table, **thorough)
        if vacuums.await_arrival():
            standby.catch_up(vacuums.control)
            witness.check_snapshot(table.scans(), expected)
            writer.thin_out(table)
            vacuums.control.run(f"SELECT sum(v) FROM {table.name}")
            vacuums.tally["fault: pause: finish"] += 1
        witness.disconnect()
        vacuums.open_gate()
        vacuums.finish()
        self.set_fillfactor(table, table.fillfactor)
        vacuums.tally.update(witness.tally)

    def blow(self, count: int, more_events: Sequence[Event]) -> None:
        """Complete this many vacuums, with the events at random places among them."""
        faults, vacuums = self.faults, self.vacuums
        events: list[Event] = [faults.cancel, faults.terminate_worker, faults.fill_data_disk]
        events += [self.pause, self.pause, lambda: aim_splits(vacuums), *more_events]
        self.chance.shuffle(events)
        while events or vacuums.completed < count:
            if self.chance.randrange(max(count - vacuums.completed, 1)) < len(events):
                events.pop()()
            else:
                self.vacuum_once()
