"""Vacuums under random load and faults, judged by oracles that owe nothing to the engine.

__main__    the command line, and trials side by side
trial       one seed: a cluster's life, from crash to crash
storm       the vacuums and faults between two crashes
template    a cluster whose XIDs and multixacts are about to wrap around
conditions  a trial's random settings
schema      its random tables and indexes, and the ways to scan them
model       what each transaction should have left in them
actor       a thread of the workload: writer, readers and ddl have the kinds
vacuums     random VACUUM statements, and the gates that hold them in a phase
faults      what happens to a vacuum there
splits      splits of a B-tree that a vacuum is sweeping
passes      races of an early pass
failsafe    vacuums of tables that grow too old
partitions  a partition that is detached and attached under a vacuum
recovery    crashes of a server that is replaying WAL
failover    the standby's promotion, and the old primary's return
node        a server that may be the primary or the standby
disk        full disks, power cuts and stalls, with disk.c
replicas    the standby, the subscriber and the point-in-time restore
oracles     the checks of a table
logs        what the servers' logs must not say
report      the tally, and what a long run must have in it
record      the verdict, and the file of results
"""
