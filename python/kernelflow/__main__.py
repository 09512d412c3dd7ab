"""The `kernelflow` command."""

import os
import signal
import sys
from typing import NoReturn

from . import _native


def main() -> NoReturn:
    # The command expects the signals that a program starts with, and catches its own.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A job leaves threads behind that only the end of the process stops.
    os._exit(_native.main(["kernelflow", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
