"""A map over all cores, or over a Dask cluster.

Functions, items and results must pickle; lambdas and closures do.
"""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from functools import partial
from typing import Any

from joblib import Parallel, delayed, parallel_config

from signloop.base.errors import InputError, PeerError, import_extra
from signloop.sim.study import provenance

_WATCH_EVERY_S = 0.5
_CONNECT_S = 10


def parallel_map[Item, Value](
    function: Callable[[Item], Value],
    items: Iterable[Item],
    advance: Callable[[int], None] = lambda steps: None,
    jobs: int | None = None,
) -> list[Value]:
    """`[function(item) for item in items]`. `advance(1)` is called as each one finishes."""
    values = {}
    for index, value in as_finished(function, items, jobs):
        values[index] = value
        advance(1)
    return [values[index] for index in range(len(values))]


def as_finished[Item, Value](
    function: Callable[[Item], Value], items: Iterable[Item], jobs: int | None = None
) -> Iterator[tuple[int, Value]]:
    """Each item's place and value, as it finishes. One job stays in this process; None is all."""
    owner = (os.getpid(),)
    with parallel_config("loky", inner_max_num_threads=1, initializer=_end_with, initargs=owner):
        # Batches would hold finished values back, where a kill could lose them.
        pool = Parallel(jobs or -1, return_as="generator_unordered", batch_size=1)
    try:
        yield from pool(delayed(_apply)(function, *numbered) for numbered in enumerate(items))
    except BrokenExecutor as error:
        raise PeerError("a worker died, perhaps short of memory; try again, on fewer") from error


def _apply[Item, Value](
    function: Callable[[Item], Value], index: int, item: Item
) -> tuple[int, Value]:
    return index, function(item)


def _end_with(owner: int) -> None:
    """A worker would outlive a killed owner by minutes. Ctrl-C is the owner's to handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == owner:
            time.sleep(_WATCH_EVERY_S)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def as_finished_on[Item, Value](
    address: str, function: Callable[[Item], Value], items: Sequence[Item]
) -> Iterator[tuple[int, Value]]:
    """Each item's place and value, as it finishes. Dask gives a dead worker's to another."""
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PeerError(
            f"no Dask scheduler answered at {address!r}; start `dask scheduler`, "
            "and give the address that it prints"
        ) from error
    with client:
        if not client.nthreads():
            logging.getLogger("signloop").warning("Waiting for a `dask worker %s`.", address)
        apply = partial(_apply_checked, function, provenance.versions())
        pending = distributed.as_completed(
            client.map(apply, list(enumerate(items)), key="signloop", pure=False), loop=client.loop
        )
        try:
            for future in pending:
                yield future.result()
        except ImportError as error:
            raise PeerError(f"a worker has {error}; install signloop on every worker") from error
        except (CancelledError, OSError, distributed.KilledWorker) as error:
            raise PeerError(
                f"the cluster at {address} lost its scheduler, or every worker that tried one run; "
                "start it again and repeat this command, which keeps the finished runs"
            ) from error


def _apply_checked[Item, Value](
    function: Callable[[Item], Value], versions: dict[str, Any], numbered: tuple[int, Item]
) -> tuple[int, Value]:
    if changed := provenance.differences(versions, provenance.versions()):
        raise InputError(f"on a worker, {changed}; install the same versions, and restart it")
    return numbered[0], function(numbered[1])
