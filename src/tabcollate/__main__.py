"""`python -m tabcollate`."""

import sys

from tabcollate.cli import main

if __name__ == "__main__":
    sys.exit(main())
