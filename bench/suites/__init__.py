"""Each module is a suite: it has `run(run: Run)`, and may have `chart(results, directory)`."""
