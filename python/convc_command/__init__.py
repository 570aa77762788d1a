"""Starts the convc executable, which the wheel installs in this directory.

This is a separate package so that a command does not wait for NumPy and a second copy of Halide to load.
"""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these signals, and the executable would inherit that.
    for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(signal_number, signal.SIG_DFL)
    os.environ.setdefault("CONVC_PYTHON", sys.executable)
    os.execv(Path(__file__).parent / "bin" / "convc", sys.argv)
