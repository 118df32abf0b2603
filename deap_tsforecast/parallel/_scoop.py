"""Everything that relies on the internals of SCOOP 0.7.2.0.

Brokers and workers run this file by path, so it imports nothing from the package.

A pool does not use SCOOP's futures, which workers hoard and which are resent when slow. Its
`Client` has the broker relay a `_Call` to one chosen worker, which makes the call as it unpickles
the message. That needs no change to the broker or the worker, so it works under any launcher.
"""

import functools
import json
import os
import pickle
import random
import runpy
import sys
import types
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import zmq

_TASK, _RELAY = b"T", b"RP"
_ROOT_PARENT = (-1, 0)


def _context(keys: list[str] | None) -> zmq.Context[Any]:
    """A context whose sockets listen on loopback and, given keys, talk only to their holders."""

    class Socket(zmq.Socket[bytes]):
        def bind(self, addr: str) -> Any:
            self.ipv6 = False
            if keys:
                self.curve_secretkey = keys[1].encode()
                self.curve_server = True
            return super().bind(addr.replace("//*:", "//127.0.0.1:"))

        def connect(self, addr: str) -> Any:
            # A CURVE handshake needs the server's public key, so that key is the password.
            if keys:
                self.curve_publickey = self.curve_serverkey = keys[0].encode()
                self.curve_secretkey = keys[1].encode()
            return super().connect(addr)

    class Context(zmq.Context[Any]):
        _socket_class = Socket

    return Context()


def _make_private(module: Any, keys: list[str] | None) -> None:
    """Have one of SCOOP's modules open its sockets through `_context`."""
    module.zmq = types.SimpleNamespace(**vars(zmq) | {"Context": lambda *_: _context(keys)})


def launched_size() -> int | None:
    """How many workers this code may use in a running SCOOP launch; None outside one."""
    scoop = sys.modules.get("scoop")
    if scoop is None or not scoop.IS_RUNNING:
        return None
    in_script = scoop.IS_ORIGIN and scoop._control.current.parentId == _ROOT_PARENT
    return scoop.SIZE if in_script else 1


def launched_settings() -> dict[str, Any]:
    """The settings with which one more worker joins the running launch."""
    scoop = sys.modules["scoop"]
    host, task_port, info_port, _ = scoop.BROKER
    keys = getattr(scoop, "CURVE_KEYS", None)
    return {
        "broker": {"host": host, "ports": [task_port, info_port], "keys": keys},
        "argv": [str(Path(scoop.WORKING_DIRECTORY, scoop.MAIN_MODULE)), *sys.argv[1:]],
        "directory": scoop.WORKING_DIRECTORY,
    }


class Client:
    """A connection to a broker, for giving work to chosen workers."""

    def __init__(self, broker: dict[str, Any]) -> None:
        self.name = uuid.uuid4().hex
        self._context = _context(broker["keys"])
        self._socket = self._context.socket(zmq.DEALER)
        self._socket.identity = self.name.encode()
        self._socket.hwm = self._socket.linger = 0
        self._socket.ipv6 = True
        self._socket.connect(f"tcp://{broker['host']}:{broker['ports'][0]}")

    def echo(self) -> None:
        """Send a message to ourselves. Once it arrives, the broker can route to us."""
        self._socket.send_multipart([_RELAY, b"", b"", self.name.encode()])

    def seek_worker(self) -> None:
        """Have the next free worker send an empty message."""
        self._socket.send_multipart([_TASK, b"", pickle.dumps(_Call(_answer_seeker, self.name))])

    def send(self, worker: bytes, function: Callable[..., bytes], *arguments: Any) -> None:
        """Have `worker` send back `function(*arguments)`."""
        call = _Call(_run_task, self.name, function, arguments)
        self._socket.send_multipart([_RELAY, pickle.dumps(call), worker])

    def receive(self, seconds: float) -> tuple[bytes, bytes] | None:
        """The next worker name and message, or None if there is none in time."""
        if not self._socket.poll(int(seconds * 1000)):
            return None
        _, worker, message, *_ = self._socket.recv_multipart()
        return worker, message

    def close(self) -> None:
        self._context.destroy()


class _Call:
    """Unpickles as `function(*arguments)`."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


class _NoFuture:
    """Passes a worker's checks on a received future, then is dropped for being false."""

    sendResultBack = False
    callable = _ended = bool

    def __bool__(self) -> bool:
        return False


@functools.cache
def _reply_socket() -> Any:
    # The worker's own socket is unsafe: SCOOP's status thread writes to it without a lock.
    scoop = sys.modules["scoop"]
    socket = scoop._control.execQueue.socket.createZMQSocket(zmq.DEALER)
    socket.connect(f"tcp://{scoop.BROKER.hostname}:{scoop.BROKER.task_port}")
    return socket


def _reply(client: str, message: bytes) -> None:
    _reply_socket().send_multipart([_RELAY, sys.modules["scoop"].worker, message, client.encode()])


def _answer_seeker(client: str) -> _NoFuture:
    scoop = sys.modules["scoop"]
    if not scoop.IS_ORIGIN:
        _reply(client, b"")
    scoop._control.execQueue.requestFuture()  # This message used up the last request.
    return _NoFuture()


def _run_task(client: str, function: Callable[..., bytes], arguments: tuple[Any, ...]) -> _NoFuture:
    from scoop import fallbacks, futures

    # Without a controller `futures.map` is serial, as it must be outside a future.
    fallbacks.ensureScoopStartedProperlyMapFallback.already = True
    controller, futures._controller = futures._controller, None
    try:
        _reply(client, function(*arguments))
    finally:
        futures._controller = controller
    return _NoFuture()


def _run_broker() -> None:
    from scoop.broker import brokerzmq

    keys = [key.decode() for key in zmq.curve_keypair()]
    _make_private(brokerzmq, keys)
    broker = brokerzmq.Broker()
    broker.task_socket.router_mandatory = False  # Or a message for a dead worker crashes it.
    print(json.dumps({"host": "127.0.0.1", "ports": broker.getPorts(), "keys": keys}))
    broker.run()


def _catch_up_on_constants(link: Any) -> None:
    """Fetch any constant that was set after a worker joined, but before it could hear of it."""
    import scoop
    from scoop import shared
    from scoop._comm.scoopzmq import INIT

    # Hearing a constant of its own proves that the worker's subscription works.
    while scoop.worker not in shared.elements:
        link.sendVariable(f"joined {scoop.worker!r}", True)
        link.infoSocket.poll(20)
        link.pumpInfoSocket()
    link.socket.send_multipart([INIT, pickle.dumps(scoop.CONFIGURATION)])
    _, constants, _ = (pickle.loads(link.socket.recv()) for _ in range(3))
    for packed_owner, own in constants.items():
        for packed in own.items():
            owner, name, value = map(pickle.loads, (packed_owner, *packed))
            shared.elements.setdefault(owner, {})[name] = value
            link.convertVariable(owner, name, value)


def _run_worker(is_origin: bool, settings_pipe: int) -> None:
    import scoop
    from scoop import _control, _types, futures
    from scoop._comm import scoopzmq
    from scoop.broker.structs import BrokerInfo

    with os.fdopen(settings_pipe) as pipe:
        settings = json.load(pipe)
    broker, argv, client = settings["broker"], settings["argv"], settings["client"]
    sys.path[:] = settings["path"]
    os.chdir(settings.get("directory", "."))
    sys.argv = argv or [""]
    scoop.IS_RUNNING, scoop.IS_ORIGIN, scoop.SIZE = True, is_origin, settings["size"]
    scoop.BROKER = BrokerInfo(broker["host"], *broker["ports"], broker["host"])
    scoop.MAIN_MODULE, scoop.WORKING_DIRECTORY = sys.argv[0], str(Path.cwd())
    scoop.CURVE_KEYS = broker["keys"]
    scoop.logger = scoop.logger.getChild("scoop")  # SCOOP reformats its logger's handler.
    _make_private(scoopzmq, broker["keys"])

    def skip(_: object) -> None: ...

    # The parent watches and ends every process, so none need resend futures or stop the others.
    _types.FutureQueue.askForPreviousFutures = _types.FutureQueue.shutdown = skip
    scoopzmq.ZMQCommunicator._reportFutures = skip
    if client:
        _types.FutureQueue.requestFuture = skip

    main = sys.modules["__main__"] = types.ModuleType("__main__")
    if argv and not is_origin:
        # As under SCOOP's launcher, futures find the script's functions under either name.
        main.__dict__.update(__name__="SCOOP_WORKER", __file__=argv[0])
        sys.modules["SCOOP_WORKER"] = main
        exec(compile(Path(argv[0]).read_bytes(), argv[0], "exec"), vars(main))

    random_state = random.getstate()
    _control.execQueue = _types.FutureQueue()  # Draws a port number.
    random.setstate(random_state)
    if argv and not is_origin and not client:
        _catch_up_on_constants(_control.execQueue.socket)
    if client:
        _reply(client, b"")

    raised: list[BaseException] = []

    def run_script() -> None:
        # SCOOP would turn any exception, even `sys.exit(0)`, into a traceback and code 1.
        try:
            runpy.run_path(argv[0], run_name="__main__")
        except BaseException as error:
            raised.append(error)

    futures._startup(run_script)
    if raised:
        raise raised[0]


if __name__ == "__main__":
    if sys.argv[1] == "broker":
        _run_broker()
    else:
        _run_worker(sys.argv[1] == "origin", int(sys.argv[2]))
