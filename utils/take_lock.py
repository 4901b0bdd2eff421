"""Lock an inherited file descriptor, or exit with status 2 if another run has the lock. macOS has no flock(1)."""

import fcntl
import sys

if __name__ == "__main__":
    try:
        fcntl.flock(int(sys.argv[1]), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(2)
