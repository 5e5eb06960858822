"""Child processes, and what the system allows a process.

A child is a fresh interpreter (multiprocessing's `spawn`), since neither ZeroMQ's contexts nor
threads survive a fork, and Windows has none. It ends when its parent does, however that ends.
"""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection as Pipe
from multiprocessing.process import BaseProcess
from typing import Any

from signloop.base.errors import InputError

__all__ = ["Pipe", "claim_notice", "raise_file_limit", "share_core", "start_child"]

_FILES_WANTED = 10_240  # the most that macOS grants, though its hard limit reads as none
_WATCH_S = 0.25  # long beside the 10 ms in which processor time is counted
_OWN_SHARE = 0.75  # of a core; beside one busy process it would be a half
_SAFE_PATH = "PYTHONSAFEPATH"

_starting = threading.RLock()
_notice: Pipe | None = None


def start_child(target: Callable[..., None], *arguments: Any) -> tuple[BaseProcess, Pipe]:
    """Run `target(pipe, *arguments)` in a child. Returns it, and this end of the pipe.

    The child leaves Ctrl-C to its parent, logs as its parent does, and prints to standard error.
    The caller must kill and join it.
    """
    context = multiprocessing.get_context("spawn")
    near, far = context.Pipe()
    level = logging.getLogger("signloop").getEffectiveLevel()
    # Pickled apart, so that the imports which it needs come after the child has been set up.
    job = pickle.dumps((target, arguments))
    with _starting, far:
        process = context.Process(target=_child_main, args=(far, job, level, _shared_notice()))
        # Otherwise the child starts by importing from the user's folder, signal.py for one.
        inherited = _SAFE_PATH in os.environ
        os.environ.setdefault(_SAFE_PATH, "1")
        try:
            process.start()
        finally:
            if not inherited:
                del os.environ[_SAFE_PATH]
    return process, near


def claim_notice() -> bool:
    """True for the first caller among this process, its parent and its children."""
    try:
        _shared_notice().recv_bytes()
    except EOFError, OSError:
        return False
    return True


def raise_file_limit(needed: int = 0) -> None:
    """Allow this process many open files and sockets. Raises InputError if under `needed`."""
    if sys.platform == "win32":  # it has no such limit on sockets
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _FILES_WANTED if hard == resource.RLIM_INFINITY else min(hard, _FILES_WANTED)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    if 0 <= soft < needed:
        raise InputError(
            f"this needs {needed:,} open files, and the system allows {soft:,}; "
            "raise `ulimit -n`, or share the channels among several encoders"
        )


@contextmanager
def share_core(pid: int) -> Iterator[None]:
    """Keep this process and another, which take turns, on one core while nothing competes for it.

    Left alone, the system puts each thread that a message wakes on an idle core, and waking that
    core takes longer than the message. Only Linux can be asked, and elsewhere this does nothing.
    """
    if sys.platform != "linux":
        yield
        return
    import psutil

    pair = psutil.Process(), psutil.Process(pid)
    allowed, done = os.sched_getaffinity(0), threading.Event()

    def confine(cores: set[int]) -> None:
        for process in pair:
            with suppress(psutil.Error, OSError):  # it has ended
                for thread in process.threads():
                    with suppress(ProcessLookupError):
                        os.sched_setaffinity(thread.id, cores)

    def shortfall_s() -> float:
        used = sum(sum(process.cpu_times()[:2]) for process in pair)
        return _OWN_SHARE * time.monotonic() - float(used)

    def watch() -> None:
        with suppress(psutil.Error):
            before = shortfall_s()
            while not done.wait(_WATCH_S) and (now := shortfall_s()) < before:
                before = now
        confine(allowed)

    confine({pair[0].cpu_num()})
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _shared_notice() -> Pipe:
    """A pipe that holds one message and then ends, so that exactly one reader gets it."""
    global _notice
    with _starting:
        if _notice is None:
            _notice, writer = multiprocessing.Pipe(duplex=False)
            with writer:
                writer.send_bytes(b"")
        return _notice


def _child_main(pipe: Pipe, job: bytes, level: int, notice: Pipe) -> None:
    global _notice
    _notice = notice
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.dup2(2, 1)  # a user's decoder may print, and standard output may hold JSON
    logging.basicConfig(format="%(message)s")
    logging.getLogger("signloop").setLevel(level)
    target, arguments = pickle.loads(job)
    with suppress(EOFError, ConnectionError):  # the parent has gone
        target(pipe, *arguments)


def _exit_with_parent() -> None:
    # Not a read of standard input, which on Windows can deadlock with the loading of SciPy.
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(0)
