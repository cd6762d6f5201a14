"""The Dask client: it lists a scheduler's workers, and calls a function on a given one."""

import asyncio
import concurrent.futures
import contextlib
import logging
import pickle
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.exceptions import ConfigError, FraudbenchError, get_first_line
from harness.utils.system import get_core_count

LOCAL_ADDRESS = "local"
GPU_RESOURCE = "GPU"
TIMEOUT_VARIABLE = "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"
_LOOPBACK_HOST = "127.0.0.1"
_CLOSE_TIMEOUT = 10


@dataclass(frozen=True, kw_only=True)
class WorkerResources:
    """What a Dask worker declares. `memory_bytes` is 0 if it has no limit."""

    thread_count: int
    memory_bytes: int
    gpu_count: int


@dataclass(frozen=True)
class _PickledCall:
    """Unpickling it makes the call. The scheduler therefore handles only bytes, and needs no fraudbench."""

    function: Callable[..., Any]
    args: tuple[Any, ...]

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _call_and_pickle, (self.function, self.args)


def _call_and_pickle(function: Callable[..., Any], args: tuple[Any, ...]) -> bytes:
    return pickle.dumps(function(*args))


class RemoteCall:
    """A call on one worker. The worker keeps its result until `release` is called."""

    def __init__(self, connection: Connection, future: Any, reply: concurrent.futures.Future[bytes]) -> None:
        self._connection = connection
        self._future = future
        self._reply = reply

    def wait(self, timeout: float) -> bool:
        """Return whether the call has ended within `timeout` seconds."""
        return bool(concurrent.futures.wait([self._reply], timeout).done)

    def get_result(self) -> Any:
        """Return the value of a call that has ended, or raise its exception. ConnectionError means a lost worker."""
        from distributed import KilledWorker

        try:
            reply = self._reply.result(timeout=0)
        except (KilledWorker, concurrent.futures.CancelledError) as error:
            raise ConnectionError(get_first_line(error)) from None
        self._connection.count_bytes(received=len(reply))
        return pickle.loads(reply)

    def release(self) -> None:
        """Let the scheduler forget the call."""
        self._reply.cancel()
        self._future.release()


class Connection:
    """A connection to the scheduler at `address`, or to a new one for `LOCAL_ADDRESS`. It is thread-safe.

    Attributes
    ----------
    timeout : float
        Dask's timeout for a connection, in seconds.
    sent_bytes, received_bytes : int
        The payload of all calls so far.
    """

    def __init__(self, address: str, *, local_gpu_count: int = 0) -> None:
        try:
            import dask.config
            import dask.utils
            import distributed
        except ImportError:
            raise ConfigError(
                "--fraud-cluster needs Dask. In a clone of fraudbench, run: pip install '.[cluster]'"
            ) from None
        self.timeout = float(dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))
        self.sent_bytes = self.received_bytes = 0
        self._lock = threading.Lock()
        with contextlib.ExitStack() as stack:
            # Its advice does not apply: each payload is used once.
            stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))
            try:
                target = _start_local_cluster(stack, local_gpu_count) if address == LOCAL_ADDRESS else address
                self._client: Any = distributed.Client(target, timeout=self.timeout, set_as_default=False)
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                raise FraudbenchError(_describe_connection_error(address, error)) from None
            stack.callback(self._client.close, timeout=_CLOSE_TIMEOUT)
            self._exit_stack = stack.pop_all()

    def list_workers(self) -> dict[str, WorkerResources]:
        """Return the workers by address. Raise ConnectionError if the scheduler does not answer."""
        scheduler = self._client.scheduler
        if scheduler is None:
            raise ConnectionError("The client is disconnected.")
        try:
            identity = self._client.sync(scheduler.identity, n_workers=-1, callback_timeout=self.timeout)
        except (OSError, RuntimeError, concurrent.futures.CancelledError) as error:
            raise ConnectionError(get_first_line(error)) from None
        return {
            address: WorkerResources(
                thread_count=worker["nthreads"],
                memory_bytes=worker["memory_limit"] or 0,
                gpu_count=int(worker["resources"].get(GPU_RESOURCE, 0)),
            )
            for address, worker in identity["workers"].items()
        }

    def submit_call(
        self, address: str, function: Callable[..., Any], *args: Any, key: str | None = None, uses_gpu: bool = False
    ) -> RemoteCall:
        """Start `function(*args)` on the worker at `address`. Raise ConnectionError if the client is closed."""
        from distributed.client import ClosedClientError

        payload = pickle.dumps(_PickledCall(function, args))
        self.count_bytes(sent=len(payload))
        resources = {GPU_RESOURCE: 1} if uses_gpu else None
        try:
            future = self._client.submit(
                pickle.loads, payload, key=key or create_key(function), workers=[address], resources=resources
            )
        except ClosedClientError as error:
            raise ConnectionError(get_first_line(error)) from None
        # Unlike `future.result(timeout)`, waiting for this one does not abort a transfer in progress.
        reply = asyncio.run_coroutine_threadsafe(_fetch_result(future), self._client.loop.asyncio_loop)
        return RemoteCall(self, future, reply)

    def count_bytes(self, *, sent: int = 0, received: int = 0) -> None:
        """Add to `sent_bytes` and `received_bytes`."""
        with self._lock:
            self.sent_bytes += sent
            self.received_bytes += received

    def close(self) -> None:
        """Disconnect, and stop a local cluster."""
        with contextlib.suppress(OSError):  # includes TimeoutError
            self._exit_stack.close()


def create_key(function: Callable[..., Any]) -> str:
    """Return a new Dask key, which Dask's dashboard groups by the name of `function`."""
    return f"fraudbench_{function.__name__}-{uuid.uuid4().hex}"


async def _fetch_result(future: Any) -> bytes:
    return await future


def _start_local_cluster(stack: contextlib.ExitStack, gpu_count: int) -> Any:
    """Start a scheduler and one worker in this process. Fits run in subprocesses, which then share one table."""
    from distributed import LocalCluster, Security

    cluster = LocalCluster(
        n_workers=1,
        threads_per_worker=get_core_count(),
        processes=False,
        protocol="tcp",
        host=_LOOPBACK_HOST,
        security=Security(require_encryption=False),
        # The scheduler's HTTP server starts even without a dashboard, by default on port 8787.
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK_HOST}:0"},
        dashboard_address=None,
        memory_limit=0,
        resources={GPU_RESOURCE: gpu_count},
        silence_logs=logging.CRITICAL,
    )
    stack.callback(cluster.close, timeout=_CLOSE_TIMEOUT)
    return cluster


def _describe_connection_error(address: str, error: Exception) -> str:
    if address == LOCAL_ADDRESS:
        return f"Cannot start a local Dask cluster: {get_first_line(error)}"
    causes = [get_first_line(each).rstrip(".") for each in (error, error.__cause__) if each]
    return (
        f"Cannot connect to the Dask scheduler of --fraud-cluster={address}: {'; '.join(causes)}. "
        "Check the address and, for tls://, the client's certificates in Dask's configuration."
    )
