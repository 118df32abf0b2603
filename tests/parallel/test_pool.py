import functools
import logging
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import cloudpickle
import psutil
import pytest
import zmq

from deap_tsforecast.parallel import Failure, Pool, WorkerDiedError

# Workers then need not import this module, and pytest with it.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


def meet(directory, count, position):
    """Returns only once `count` tasks have started."""
    (directory / str(position)).touch()
    deadline = time.monotonic() + 60
    while len(list(directory.iterdir())) < count:
        assert time.monotonic() < deadline, "the tasks did not run at once"
        time.sleep(0.005)
    return os.getpid()


def on_each_worker(pool, directory, function):
    directory.mkdir()
    size = pool.size
    return pool.map(lambda i: (meet(directory, size, i), function())[1], range(size))


def children():
    return set(psutil.Process().children(recursive=True))


@pytest.fixture(scope="module")
def started():
    before = children()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SLURM_NODELIST", "PBS_ENVIRONMENT", "PBS_NODEFILE", "PE_HOSTFILE"):
            patch.setenv(name, "/missing")
        for name in ("SLURM_NTASKS", "PBS_NP", "NSLOTS", "OMP_NUM_THREADS"):
            patch.setenv(name, "9")
        pool = Pool(2).__enter__()
    yield pool, children() - before
    pool.close()


@pytest.fixture
def pool(started):
    return started[0]


@pytest.fixture(params=["serial", "parallel"])
def any_pool(request):
    return Pool() if request.param == "serial" else request.getfixturevalue("pool")


@pytest.mark.parametrize("workers", [0, -1, 1.5, "2", None, True])
def test_invalid_workers(workers):
    with pytest.raises(ValueError, match="workers must be a whole number"):
        Pool(workers)


def test_map_keeps_order_over_many_rounds(any_pool):
    for count in range(20):
        add = functools.partial(lambda a, b: a + b, count)
        assert any_pool.map(add, iter(range(count))) == list(range(count, 2 * count))


def test_a_raising_task_stops_no_others(any_pool):
    outcomes = dict(any_pool.completed(lambda x: 6 // x if x >= 0 else sys.exit(4), [2, 0, -1, 3]))
    assert (outcomes[0], outcomes[3]) == (3, 2)
    assert isinstance(outcomes[1].error, ZeroDivisionError)
    assert "in <lambda>" in outcomes[1].traceback
    assert isinstance(outcomes[2].error, SystemExit)


def test_a_pool_inside_a_task_is_serial(any_pool):
    assert any_pool.map(lambda _: Pool(3).size, [0]) == [1]
    assert any_pool.map(lambda x: any_pool.map(abs, [x]), [-1]) == [[1]]


def test_map_raises_the_first_items_error_with_its_traceback(pool):
    def fail_after(seconds):
        time.sleep(seconds)
        raise KeyError(seconds)

    with pytest.raises(KeyError, match=r"0\.2") as caught:
        pool.map(fail_after, [0.2, 0])
    assert "in fail_after" in str(caught.value.__cause__)


def test_what_cannot_be_pickled_fails_only_its_own_task(pool):
    class Awkward(Exception):
        def __init__(self, first, second):
            super().__init__(first)

    def task(kind):
        if kind == "error":
            raise Awkward("lost", 2)
        return threading.Lock() if kind == "result" else kind

    outcomes = dict(pool.completed(task, ["error", "result", threading.Lock(), "fine"]))
    assert "Awkward: lost" in str(outcomes[0].error)
    assert isinstance(outcomes[1], Failure) and isinstance(outcomes[2], Failure)
    assert outcomes[3] == "fine"


def test_abandoned_and_interleaved_rounds_stay_apart(pool):
    next(pool.completed(time.sleep, [0, 0.2, 0.2]))
    seen = {i: pool.map(abs, [-value]) for i, value in pool.completed(int, "123")}
    assert seen == {0: [1], 1: [2], 2: [3]}


def test_no_task_waits_behind_a_long_one(pool, tmp_path):
    # The first task ends only when all the others have run.
    pids = pool.map(lambda i: meet(tmp_path, 30 if i == 0 else 0, i), range(30))
    assert pids[0] not in pids[1:]


def test_a_function_is_loaded_once_a_worker(pool, tmp_path):
    class Counted:
        def __reduce__(self):
            return lambda path: (path / os.urandom(8).hex()).touch(), (tmp_path,)

    function = functools.partial(lambda _, x: x, Counted())
    for _ in range(3):
        assert pool.map(function, range(10)) == list(range(10))
    assert 1 <= len(list(tmp_path.iterdir())) <= 2


def test_a_changed_or_forgotten_function_is_sent_again(pool):
    data = [0]
    for value in [*range(12), 0]:
        data[0] = value
        assert pool.map(lambda _: data[0], range(4)) == [value] * 4


def test_workers_follow_the_callers_path_and_directory(pool, tmp_path, monkeypatch):
    (tmp_path / "late_module.py").write_text("ANSWER = 42")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    found = pool.map(lambda _: (__import__("late_module").ANSWER, Path.cwd()), [0])
    assert found == [(42, tmp_path)]


def test_scheduler_and_thread_variables_are_overruled(pool, tmp_path):
    def environment():
        return sys.modules["scoop"].SIZE, os.environ["OMP_NUM_THREADS"]

    assert on_each_worker(pool, tmp_path / "met", environment) == [(2, "1")] * 2


def test_ports_are_on_loopback_and_need_the_key(started, tmp_path):
    pool, processes = started
    on_each_worker(pool, tmp_path / "met", int)
    listening = [c.laddr for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert len(listening) == 4
    assert {address.ip for address in listening} == {"127.0.0.1"}
    for address in listening:
        with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
            socket.linger = 0
            events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
            with socket.get_monitor_socket(events) as monitor:
                socket.connect(f"tcp://127.0.0.1:{address.port}")
                assert monitor.poll(30_000)
                event = int.from_bytes(monitor.recv_multipart()[0][:2], sys.byteorder)
                socket.disable_monitor()
        assert event == zmq.EVENT_DISCONNECTED


def test_a_waiting_caller_does_not_spin(pool, monkeypatch):
    client, waits = pool._start()._client, []
    receive = client.receive
    monkeypatch.setattr(client, "receive", lambda wait: waits.append(wait) or receive(wait))
    pool.map(time.sleep, [0.3])
    assert waits.count(0) <= 2 and min(filter(None, waits)) >= 0.1


def test_dead_workers_fail_the_round_and_the_pool_starts_afresh(tmp_path):
    def caller_state():
        root = logging.getLogger()
        return random.getstate(), sys.excepthook, root.level, list(root.handlers), children()

    before = caller_state()
    with Pool(2) as pool:
        with pytest.raises(WorkerDiedError, match="killed by signal 9"):
            pool.map(lambda _: os.kill(os.getpid(), signal.SIGKILL), [0])
        assert caller_state() == before

        idle = on_each_worker(pool, tmp_path / "met", os.getpid)[0]
        os.kill(idle, signal.SIGKILL)
        with pytest.raises(WorkerDiedError, match=f"process {idle}"):
            pool.map(time.sleep, [60, 60])
        assert pool.map(abs, [-1]) == [1]
    assert caller_state() == before


def test_one_worker_opens_no_socket():
    code = """if True:
        import os, sys, psutil
        from deap_tsforecast.parallel import Pool
        with Pool() as pool:
            assert pool.map(lambda _: os.getpid(), [0]) == [os.getpid()]
            assert not psutil.Process().net_connections() and not psutil.Process().children()
        print([name for name in sys.modules if name.startswith(("zmq", "scoop"))])
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
