"""The scripts behind make's targets: the demo, the linters, the torture and the like."""
