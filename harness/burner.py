"""Ages a running cluster, by the jumps of harness/probe/burner."""

from harness.installation import Installation
from harness.libraries import build

SHORTEST_JUMP = 65536
FUNCTIONS = (
    "burn_xids(int) RETURNS int8",
    "burn_multixacts(int) RETURNS int8",
    "forcing_ages() RETURNS int8[]",
)


def definitions(installation: Installation) -> list[str]:
    """Statements that create burn_xids(n), burn_multixacts(n) and forcing_ages().

    A burn skips at least n IDs, and returns the ID that it then used: an XID with its epoch, or a
    multixact ID. Give each call a transaction of its own.
    """
    library = build(installation, "harness/probe/burner", "burner")
    return [f"CREATE FUNCTION {each} STRICT LANGUAGE c AS '{library}'" for each in FUNCTIONS]
