"""The `allcall` command, which the extension module holds."""

import os
import signal
import sys

from . import _native


def main() -> int:
    """Runs the command as its own program would run."""
    # Python's handler would only note a Ctrl-C, for Python code that does not run until the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A standard stream that is closed must not lend its number to the next file that is opened.
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:
            os.open(os.devnull, os.O_RDWR)
    return _native.command(["allcall" if __name__ == "__main__" else sys.argv[0], *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
