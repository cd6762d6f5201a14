"""Carries a worker's `ControllerClient` calls over an execnet channel.

Workers already run the controller's code, so pickle extends no further trust to either side.
"""

import pickle
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, cast

from harness.session.state import ControllerClient

REPLY_TIMEOUT = 600
REMOTE_METHOD_NAMES = frozenset(
    method.__name__
    for method in (
        ControllerClient.get_baseline_cases,
        ControllerClient.check_collection,
        ControllerClient.register_collection,
        ControllerClient.has_unlike_workers,
        ControllerClient.emit_event,
        ControllerClient.acquire_task,
        ControllerClient.complete_task,
        ControllerClient.get_case_result,
        ControllerClient.record_case_result,
        ControllerClient.record_dependency_result,
        ControllerClient.record_verdict,
        ControllerClient.count_pending_cases,
        ControllerClient.mark_worker_idle,
    )
)


class RemoteCallError(RuntimeError):
    """A call failed in the controller. The message is the controller's traceback."""


class _ClientProxy:
    def __init__(self, channel: Any) -> None:
        self._channel = channel

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in REMOTE_METHOD_NAMES:
            raise AttributeError(name)
        return partial(self._call_method, name)

    def _call_method(self, name: str, *args: Any, **kwargs: Any) -> Any:
        self._channel.send(pickle.dumps((name, args, kwargs)))
        try:
            reply = self._channel.receive(REPLY_TIMEOUT)
        except self._channel.TimeoutError:
            self._channel.close()  # a late reply would be taken for that of the next call
            raise RemoteCallError(f"The controller did not answer {name} within {REPLY_TIMEOUT} s.") from None
        value, error_text = pickle.loads(reply)
        if error_text is not None:
            raise RemoteCallError(error_text)
        return value


def create_client_proxy(channel: Any) -> ControllerClient:
    """Return a client whose calls are answered by `serve_client` at the other end of `channel`."""
    return cast(ControllerClient, _ClientProxy(channel))


def serve_client(channel: Any, client: ControllerClient, lock: AbstractContextManager[object]) -> None:
    """Answer calls on execnet's receiving thread, while holding `lock`. Every call gets a reply."""

    def answer_call(message: bytes) -> None:
        try:
            name, args, kwargs = pickle.loads(message)
            if name not in REMOTE_METHOD_NAMES:
                raise AttributeError(f"{name!r} is not a remote method.")
            with lock:
                reply = pickle.dumps((getattr(client, name)(*args, **kwargs), None))
        except Exception:
            # As text, because an exception may not survive pickling.
            reply = pickle.dumps((None, traceback.format_exc()))
        channel.send(reply)

    channel.setcallback(answer_call)
