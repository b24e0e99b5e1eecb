"""One module for each area, with its MUTATIONS. The runner finds a new module by itself."""
