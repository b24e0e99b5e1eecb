"""Joins private servers into a Citus cluster. They reach one another by their sockets."""

from collections.abc import Sequence

from harness.cluster import Cluster


def join(nodes: Sequence[Cluster], database: str = "postgres") -> None:
    """Start servers that preload Citus, and make the first the coordinator of the others."""
    for node in nodes:
        settings = {
            "citus.enable_statistics_collection": "off",
            "citus.local_hostname": node.directory,
        }
        with node.configure(settings).start().connect() as session:
            if database != "postgres":
                session.run(f"CREATE DATABASE {database}")
        with node.connect(database) as session:
            session.run("CREATE EXTENSION citus")
    with nodes[0].connect(database) as coordinator:
        coordinator.rows("SELECT citus_set_coordinator_host(%s, 5432)", str(nodes[0].directory))
        for node in nodes[1:]:
            coordinator.rows("SELECT citus_add_node(%s, 5432)", str(node.directory))
