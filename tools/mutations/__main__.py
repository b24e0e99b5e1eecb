"""The entry of `make mutations`."""

import sys

from tools.mutations.runner import main

sys.exit(main())
