import queue
import threading
from types import SimpleNamespace

import pytest

from harness.plugin import rpc
from harness.session.state import ControllerClient


class LoopbackChannel:
    """Both ends of an execnet channel: the callback answers each message at once, if there is one."""

    TimeoutError = queue.Empty

    def __init__(self):
        self.replies = queue.Queue()
        self.callback = lambda message: None
        self.is_closed = False

    def send(self, message):
        self.callback(message)

    def receive(self, timeout):
        return self.replies.get(timeout=timeout)

    def close(self):
        self.is_closed = True


def connect_proxy(**methods):
    channel = LoopbackChannel()
    server_end = SimpleNamespace(
        send=channel.replies.put, setcallback=lambda callback: setattr(channel, "callback", callback)
    )
    rpc.serve_client(server_end, SimpleNamespace(**methods), threading.Lock())
    return rpc.create_client_proxy(channel)


def raise_unpicklable_error():
    raise ValueError(lambda: None)


def test_remote_methods_are_exactly_those_of_client():
    assert {name for name in vars(ControllerClient) if not name.startswith("_")} == rpc.REMOTE_METHOD_NAMES


def test_proxy_passes_arguments_and_returns_value():
    proxy = connect_proxy(acquire_task=lambda key, remaining_seconds: (key, remaining_seconds), unlisted=list)
    assert proxy.acquire_task("key", remaining_seconds=2.5) == ("key", 2.5)
    assert not hasattr(proxy, "unlisted")


@pytest.mark.parametrize(
    ("method", "expected"), [(raise_unpicklable_error, "ValueError"), (threading.Lock, "cannot pickle")]
)
def test_unpicklable_error_or_value_still_gets_reply(method, expected):
    with pytest.raises(rpc.RemoteCallError, match=expected):
        connect_proxy(count_pending_cases=method).count_pending_cases()


def test_unanswered_call_times_out_and_closes_channel(monkeypatch):
    monkeypatch.setattr(rpc, "REPLY_TIMEOUT", 0.01)
    channel = LoopbackChannel()
    with pytest.raises(rpc.RemoteCallError, match="did not answer count_pending_cases"):
        rpc.create_client_proxy(channel).count_pending_cases()
    assert channel.is_closed
