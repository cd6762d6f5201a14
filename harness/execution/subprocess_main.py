"""The model subprocess. It runs one job at a time, and exits when its parent does."""

import contextlib
import faulthandler
import logging
import os
import pickle
import queue
import sys
import threading
from enum import Enum, auto
from importlib import import_module
from typing import BinaryIO

import psutil

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


class MessageType(Enum):
    """The first item of each message to the parent. The second is its value."""

    TIMER_STARTED = auto()
    SAMPLING_STARTED = auto()
    RESTART_REQUESTED = auto()
    WARNING = auto()
    RETURNED = auto()
    RAISED = auto()
    EXITED = auto()


class _ParentChannel(logging.Handler):
    """Implements `Monitor`, and forwards logged warnings."""

    def __init__(self, pipe: BinaryIO) -> None:
        super().__init__(logging.WARNING)
        self._pipe = pipe

    def send_message(self, message_type: MessageType, value: object = None) -> None:
        sys.stdout.flush()
        self._pipe.write(pickle.dumps((message_type, value)))
        self._pipe.flush()

    def emit(self, record: logging.LogRecord) -> None:
        self.send_message(MessageType.WARNING, record.getMessage())

    def start_timer(self) -> None:
        self.send_message(MessageType.TIMER_STARTED)

    def start_memory_sampling(self, baseline_rss: int) -> None:
        self.send_message(MessageType.SAMPLING_STARTED, baseline_rss)

    def request_restart(self) -> None:
        self.send_message(MessageType.RESTART_REQUESTED)


def _read_requests(pipe: BinaryIO, requests: queue.SimpleQueue[bytes]) -> None:
    """Queue requests until the pipe closes, which it does however the parent exits. Then kill this process tree."""
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(pipe))
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()
    os._exit(0)


def import_shared_libraries() -> None:
    """Import what every fit needs: pandas and scikit-learn, but no model library."""
    from harness.execution.measurement import suspend_gc

    with suspend_gc():
        import_module("harness.execution.fit")


def reconfigure_process(import_paths: list[str], thread_count: int) -> None:
    """Set `sys.path`, and the threads of the libraries that are loaded and of those that load later."""
    sys.path[:] = import_paths
    variables = dict.fromkeys(THREAD_VARIABLES, str(thread_count))
    if not variables.items() <= os.environ.items():
        from threadpoolctl import threadpool_limits

        os.environ.update(variables)
        threadpool_limits(thread_count)


def main() -> None:
    """Serve requests from standard input."""
    # The pipes get new descriptors, so that a model that prints or prompts cannot reach them.
    request_pipe = os.fdopen(os.dup(0), "rb")
    channel = _ParentChannel(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()
    logging.getLogger("harness").addHandler(channel)
    sys.path[:] = pickle.load(request_pipe)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(request_pipe, requests), daemon=True).start()

    from harness.exceptions import FraudbenchError

    while True:
        job, expects_reply = pickle.loads(requests.get())
        try:
            reply = MessageType.RETURNED, job.call_function(channel)
        except FraudbenchError as error:
            reply = MessageType.RAISED, error
        if expects_reply:
            channel.send_message(*reply)
