"""`python -m kws` is the `kws` command."""

import sys

from kws.cli import main

if __name__ == "__main__":
    sys.exit(main())
