"""`python -m harness` is the fraudbench command."""

import sys

from harness.cli import main

sys.exit(main())
