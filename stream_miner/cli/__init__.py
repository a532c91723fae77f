"""The command line. `commands` has a module for each command, and the modules beside it are what they share."""

import gc
import os
import signal
import sys

from stream_miner.errors import InputError, ServiceError


def main() -> None:
    from stream_miner.cli.commands import app

    # A fetch or a slide makes tens of thousands of small objects, and by default each 700 start a collection.
    gc.set_threshold(200_000, 20, 20)
    # SIGTERM is taken as Ctrl-C, so that temporary files go and a replay sends its end marks.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # which a shell's `&` would have switched off
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        try:
            app(prog_name="stream-miner")
        finally:
            sys.stdout.flush()  # here, so that a full disk is an error like any other
    except BrokenPipeError:  # `| head` has all that it wants
        _discard_output()
    except (InputError, ServiceError, OSError) as error:
        print(f"stream-miner: {error}", file=sys.stderr)
        if isinstance(error, OSError):
            _discard_output()
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # or Python looks through every imported object on its way out


def _discard_output() -> None:
    """Python would try again on its way out to write what standard output did not take, and print a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
