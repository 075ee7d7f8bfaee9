"""The `ntc` command: arguments and printing only. This file sets up its process."""

import gc
import io
import signal
import sys

from ntc.cli.statuses import INTERRUPTED


def main() -> None:
    gc.set_threshold(100_000)  # libraries make many objects as they load, and little garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # source and CSV are UTF-8 in any locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, _interrupt_once)  # as Slurm ends a job
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt_once)
    try:
        from ntc.cli.app import run

        # CPython maps and unmaps 16 kB of stack whenever a call crosses a block's end, which took
        # up to half of checking a deep grammar. One large frame brings a block with room to spare.
        run.__code__ = run.__code__.replace(co_stacksize=2**15)
        run()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # all that is left is to exit
        gc.freeze()  # and that need not sift every library's objects for garbage


def _interrupt_once(*_: object) -> None:
    """A second Ctrl-C must not cut short the saving that the first began."""
    failure = sys.exception()
    while failure and not isinstance(failure, KeyboardInterrupt):
        failure = failure.__context__
    if failure is None:
        raise KeyboardInterrupt
