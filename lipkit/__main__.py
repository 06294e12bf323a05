"""The entry point for `python -m lipkit`."""

import sys

from .cli.main import main

sys.exit(main())
