name: CI

on:
  push:
    branches: [main]
  pull_request:
  # The tests fetch the newest minor releases, so this notices one that changes VACUUM.
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0 # The test of upgrades builds the earlier release.
      # Root, because it installs packages and some tests mount file systems.
      - run: sudo .ci/run
