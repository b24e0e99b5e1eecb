"""One seed: a new cluster, and rounds of vacuums under load that each end in a crash.

After some rounds, the primary and the standby change places.
"""

import contextlib
import functools
import shutil
import time
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import psycopg

from harness.cluster import Cluster
from harness.installation import Installation, scratch_directory
from harness.session import wait_for
from tools.torture import failover, failsafe, partitions, passes, recovery
from tools.torture.actor import DISK_FULL, PATIENCE, Actor, is_disconnection
from tools.torture.conditions import choose_conditions
from tools.torture.ddl import Administrator
from tools.torture.faults import Faults
from tools.torture.logs import background_vacuums, check_log, check_sanitizer_reports
from tools.torture.model import Model, Violation
from tools.torture.node import KILL, POWER_CUT, Node
from tools.torture.oracles import check_tables
from tools.torture.readers import Locker, Reader, StandbyReader
from tools.torture.replicas import MAKE_SLOT, Backup, Standby, Subscriber
from tools.torture.schema import BOOKKEEPING, WRITERS, random_tables
from tools.torture.storm import Event, Storm
from tools.torture.template import Template, have_wrapped, wrap_around
from tools.torture.vacuums import Vacuums
from tools.torture.writer import Writer

ROLES = ("primary", "standby", "subscriber", "restored")
CRASHES = (Faults.cut_power, Faults.kill, Faults.fill_wal_disk, Faults.cut_power, Faults.cut_power)
RECOVERY_CRASHES = (POWER_CUT, KILL)
FAILOVER_ROUNDS = (2, 7)
VACUUMS_BEFORE_A_FAILOVER = 8


@dataclass(frozen=True)
class Plan:
    seed: int
    rounds: int
    vacuums_per_round: int
    deadline: float | None = None  # of time.time(); no round begins after it


@dataclass(frozen=True)
class Outcome:
    server: Installation
    plan: Plan
    tally: Counter[str]
    failure: str | None = None


class Trial:
    def __init__(self, template: Template, plan: Plan, clusters: dict[str, Cluster]) -> None:
        self.template, self.plan, self.clusters = template, plan, clusters
        self.chance = Random(plan.seed)
        self.conditions = choose_conditions(plan.seed, self.chance)
        self.model = Model(random_tables(self.chance))
        self.tally: Counter[str] = Counter()

    @property
    def primary(self) -> Cluster:
        return self.clusters["primary"]

    def set_up(self) -> None:
        primary = self.primary.copy_from(self.template.data)
        if not self.conditions.checksums:
            primary.run("pg_checksums", "--disable", "--no-sync", primary.data)
        for role in ROLES[1:]:
            self.clusters[role].copy_from(primary.data)
        self.backup = Backup(self.clusters["restored"])
        self.node, follower = (
            Node(self.clusters[role], self.template, self.conditions, self.backup.archiving)
            for role in ("primary", "standby")
        )
        self.node.configure(with_extension=True).start()

        self.session = primary.connect()
        self.session.run(MAKE_SLOT, "CREATE EXTENSION pg_upkeep", BOOKKEEPING)
        self.standby = Standby(follower, primary, with_extension=False)
        self.session.run(*(line for table in self.model.tables for line in table.definition()))
        self.subscriber = Subscriber(self.clusters["subscriber"], primary, self.model)
        for writer in self.new_writers():
            writer.connect()
            writer.fill(list(self.model.tables))
            writer.session.close()
        self.standby.catch_up(self.session)
        if not self.node.disk.sees_writes():
            raise RuntimeError("the server's writes do not pass through disk.c")
        self.tally[f"trials: with{'' if self.conditions.checksums else 'out'} checksums"] += 1
        self.tally["trials: beside another extension's hook"] += self.conditions.beside_a_hook

    def new_writers(self) -> list[Writer]:
        checks_wal = self.conditions.checks_wal
        return [
            Writer(self.primary, self.model, self.chance, n, checks_wal) for n in range(WRITERS)
        ]

    @contextlib.contextmanager
    def workload(self) -> Iterator[Sequence[Actor]]:
        actors: list[Actor] = [*self.new_writers()]
        actors += [
            kind(self.primary, self.model, self.chance) for kind in (Reader, Locker, Administrator)
        ]
        actors.append(StandbyReader(self.standby.cluster, self.model, self.chance))
        for actor in actors:
            actor.start()
        try:
            yield actors
        except BaseException:
            self.primary.halt()  # An actor may be waiting for a vacuum that stands at a gate.
            raise
        finally:
            for actor in actors:
                actor.stop()
            for actor in actors:
                actor.join()
                actor.disconnect()
                self.tally.update(actor.tally)
        for actor in actors:
            if actor.failure is not None:
                raise actor.failure

    def new_storm(self, actors: Sequence[Actor]) -> Storm:
        return Storm(self.node, self.model, Vacuums(self.primary, self.chance, self.tally), actors)

    def events(self, number: int, storm: Storm) -> list[Event]:
        """Those that need more than the storm has, or that not every round has."""
        plan, vacuums = self.plan, storm.vacuums
        events: list[Event] = [
            lambda: storm.squeeze(self.standby),
            lambda: partitions.detach_and_attach(storm, self.standby),
        ]
        if number % 2 == 0:
            how = RECOVERY_CRASHES[(plan.seed + number // 2) % 2]
            events.append(lambda: recovery.crash_standby(storm, self.standby, how))
        if number == 0 or self.chance.random() < 0.2:
            mark = functools.partial(self.backup.mark, vacuums.control, self.model)
            events.append(lambda: storm.faults.pause(mark))
        if number >= plan.rounds // 2:
            events.append(lambda: wrap_around(vacuums.control))
        # These come late, so that the workload has its chance to wrap the IDs around by itself.
        if number == plan.rounds // 2:
            events.append(lambda: failsafe.fire(storm, failsafe.MULTIXACTS))
        if number == plan.rounds * 3 // 4:
            events.append(lambda: failsafe.fire(storm, failsafe.XIDS))
        if number == plan.rounds - 1 and plan.seed % 5 == 0:
            events.append(lambda: vacuums.vacuum_vast(self.model.tables[0], storm.cue))
        return events

    def storm(self, number: int, actors: Sequence[Actor]) -> None:
        plan, storm = self.plan, self.new_storm(actors)
        events = self.events(number, storm)
        crash = (plan.seed + number) % len(CRASHES)
        ends_in_a_pass = self.conditions.has_early_passes and crash == len(CRASHES) - 1
        # After one aimed pass, the table often has a rest for the remainder of the round.
        if self.conditions.has_early_passes and not ends_in_a_pass:
            events.append(lambda: passes.race(storm, self.standby))
        storm.blow(plan.vacuums_per_round, events)
        passes.count_passes(storm)
        partitions.count_jobs(storm)
        if ends_in_a_pass:
            passes.cut_power(storm)
        else:
            CRASHES[crash](storm.faults)

    def play_round(self, number: int) -> bool:
        """Returns False if a full data disk stopped the server before its time."""
        logged = len(self.primary.log())
        with self.workload() as actors:
            try:
                self.storm(number, actors)
            except psycopg.Error as error:
                if not (is_disconnection(error) or error.sqlstate == DISK_FULL):
                    raise
                if "53100 PANIC" not in self.primary.log()[logged:]:
                    raise
                wait_for(lambda: not self.primary.running(), "the server to stop")
                return False
        return True

    def connect(self) -> None:
        self.session = self.primary.connect()
        self.session.run(PATIENCE)

    def resume(self) -> int:
        """Bring the model and the tables together again. Returns the number of lost commits."""
        self.connect()
        writers = self.new_writers()
        lost = sum(writer.recover() for writer in writers)
        for writer in writers:
            writer.fill([table for table in self.model.tables if not table.logged])
            writer.session.close()
            self.tally.update(writer.tally)
        return lost

    def recover(self, number: int) -> None:
        self.tally["trials: crashes"] += 1
        how = RECOVERY_CRASHES[(self.plan.seed + number) % 2]
        self.tally.update(recovery.recover_primary(self.node, how, self.chance))
        self.tally["workload: asynchronous commit lost in a crash"] += self.resume()

    def promote_standby(self, too_early: bool) -> Node:
        """Returns the old primary. The new one is checked as it is, with or without the library."""
        with self.workload() as actors:
            storm = self.new_storm(actors)
            for _ in range(VACUUMS_BEFORE_A_FAILOVER):
                storm.vacuum_once()
            floors = failover.promote_beside_a_vacuum(storm, self.standby, too_early)
        self.tally.update(self.subscriber.leave(self.model))
        for history, floor in zip(self.model.histories, floors, strict=True):
            history.fail_over(floor)

        old, self.node = self.node, self.standby.node
        self.clusters |= {"primary": self.node.cluster, "standby": old.cluster}
        self.tally["failover: commits lost, which the standby had not been sent"] += self.resume()
        self.tally.update(check_tables(self.session, self.model, self.model.tables))
        library = "with" if self.node.has_extension else "without"
        self.tally[f"failover: promoted {library} the library, and checked"] += 1
        return old

    def fail_over(self, number: int) -> None:
        too_early = (self.plan.seed + number) % 2 == 1
        old = self.promote_standby(too_early)
        if not self.node.has_extension:
            self.node.configure(with_extension=True).restart()
            self.connect()

        failover.shut_down_cleanly(old)
        if self.conditions.can_rewind and too_early:
            failover.rewind(old, self.primary, self.backup.archive)
            self.tally["failover: old primary rewound"] += 1
        else:
            failover.clone(old, self.primary)
            self.tally["failover: old primary cloned anew"] += 1
        self.standby = Standby(old, self.primary, with_extension=self.chance.random() < 0.5)
        self.tally.update(self.standby.check(self.session, self.model))
        self.subscriber.follow(self.primary, self.model)

    def check(self) -> None:
        self.tally.update(check_tables(self.session, self.model, self.model.tables))
        self.tally.update(self.standby.check(self.session, self.model))
        self.tally.update(self.subscriber.check(self.model))

    def await_background_vacuums(self) -> None:
        """However short the trial, the scheduler and autovacuum have their turn."""
        vacuums = Vacuums(self.primary, self.chance, self.tally)

        def both_came() -> bool:
            seen = background_vacuums(self.primary) + background_vacuums(self.standby.cluster)
            if seen["vacuums: engine, by scheduler"] and seen["vacuums: stock, by autovacuum"]:
                return True
            vacuums.litter(self.model.tables[0])
            self.session.run("BEGIN; INSERT INTO ledger VALUES (-1, 0); ROLLBACK")
            self.session.run("SELECT pg_stat_force_next_flush()")
            time.sleep(0.2)
            return False

        wait_for(both_came, "the scheduler and autovacuum")

    def run(self) -> None:
        self.set_up()
        number = 0
        while number < self.plan.rounds:
            is_complete = self.play_round(number)
            self.recover(number)
            self.check()
            if is_complete and number in FAILOVER_ROUNDS:
                self.fail_over(number)
            number += is_complete
            if number > 0 and self.plan.deadline is not None and time.time() > self.plan.deadline:
                break
        self.await_background_vacuums()
        self.tally.update(self.backup.check(self.session, self.model))
        xids, multixacts = have_wrapped(self.session)
        self.tally["trials: XID wraparounds"] += xids
        self.tally["trials: multixact wraparounds"] += multixacts
        for cluster in self.clusters.values():
            check_log(cluster, self.model.retired_indexes)
        check_sanitizer_reports()


def keep_evidence(clusters: dict[str, Cluster]) -> Path:
    directory = scratch_directory()
    for role, cluster in clusters.items():
        cluster.halt()
        (directory / f"{role}.log").write_text(cluster.log())
        if cluster.data.exists():
            shutil.move(cluster.data, directory / role)
    return directory


def describe_failure(clusters: dict[str, Cluster], model: Model) -> str:
    """A server's own complaint is often the cause of what was noticed."""
    text = traceback.format_exc()
    for role, cluster in clusters.items():
        try:
            check_log(cluster, model.retired_indexes)
        except Violation as complaint:
            text += f"On the {role}, {complaint}\n"
    return f"{text}The logs and data directories are in {keep_evidence(clusters)}"


def run_trial(template: Template, plan: Plan) -> Outcome:
    with contextlib.ExitStack() as stack:
        clusters = {role: stack.enter_context(Cluster(template.installation)) for role in ROLES}
        trial = Trial(template, plan, clusters)
        failure = None
        try:
            trial.run()
        except Exception:
            failure = describe_failure(clusters, trial.model)
        for role in ("primary", "standby"):
            trial.tally.update(background_vacuums(clusters[role]))
        return Outcome(template.installation, plan, trial.tally, failure)
