"""The `allcall-xla-bridge` command."""

import argparse
import asyncio
import os
from collections.abc import Callable

_MIB = 1 << 20


def _between(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low} and {high}")
        return int(text)

    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="allcall-xla-bridge",
        description="Serves xla.XlaService on 127.0.0.1, with XLA's CPU backend. Prints its address once it listens.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    for flag, metavar, default, low, high, text in [
        ("--port", "PORT", 7710, 0, 65535, "the port; 0 takes a free one"),
        ("--devices", "N", 1, 1, 64, "CPU devices to offer"),
        ("--workers", "N", 8, 1, 1024, "computations that run at once; others wait"),
        ("--max-calls", "N", 4096, 1, 1 << 20, "calls in progress; others are refused"),
        ("--max-handles", "N", 65536, 1, 1 << 30, "values held"),
        ("--max-memory", "MIB", 2048, 1, 1 << 30, "size of the values held, and of one computation's working memory"),
        ("--max-request-size", "MIB", 256, 1, 2047, "size of one request"),
    ]:
        parser.add_argument(flag, metavar=metavar, default=default, type=_between(low, high), help=text)
    return parser


def main() -> None:
    """Runs the bridge until SIGINT or SIGTERM."""
    options = _parser().parse_args()
    # These come late so that --help is quick, and a missing extra gets a plain message.
    try:
        from .backend import Backend
        from .handles import Handles
        from .server import serve
        from .service import Service
    except ModuleNotFoundError as error:
        raise SystemExit(f"the bridge needs {error.name}; install this package with its `xla` extra") from error

    async def run() -> None:
        memory = options.max_memory * _MIB
        service = Service(Backend(options.devices, memory), Handles(options.max_handles, memory), options.workers)
        await serve(service, options.port, options.max_request_size * _MIB, options.max_calls, memory)
        # An orderly exit would wait for threads that are blocked on a feed inside XLA.
        os._exit(0)

    asyncio.run(run())


if __name__ == "__main__":
    main()
