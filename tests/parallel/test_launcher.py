"""Whole programs: a script with a pool, under our launcher, and under SCOOP's own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from scoop_helpers import CAN_ISOLATE, SCRIPTS, STOCK, UNSHARE, needs_namespaces

from deap_tsforecast.parallel import launch

PLAIN = [sys.executable]
OURS = [sys.executable, "-m", "deap_tsforecast.parallel", "-n", "2"]
TRIPLED = [0, 3, 6, 9, 12, 15]


@pytest.fixture
def start(tmp_path):
    processes = []

    def start(*command, directory=tmp_path):
        directory.mkdir(exist_ok=True)
        process = subprocess.Popen(
            command,
            cwd=directory,
            env=os.environ | {"SLURM_NODELIST": "/missing", "SLURM_NTASKS": "9"},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A test run in the background of a shell would pass on an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        with process:
            process.kill()


def finish(process):
    errors = process.communicate(timeout=120)[1]
    return process.returncode, errors


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def start_busy(start, directory, mode):
    process = start(*(PLAIN if mode == "pool" else OURS), SCRIPTS / "busy.py", mode)
    assert eventually(lambda: len(list(directory.glob("busy-*"))) == 2)
    return process, psutil.Process(process.pid).children(recursive=True)


def check_report(directory, **expected):
    assert json.loads((directory / "report.json").read_text()) == {
        "argv": [],
        "before": TRIPLED,
        "size": 3,
        "networks": 1,
        "same_class": True,
        "nested": [1, 1, 1, 1],
        "inner_map": [[2, 2]],
        "after": TRIPLED,
        **expected,
    }


@pytest.mark.parametrize("mode", ["pool", "futures"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_a_signal(start, tmp_path, mode, number):
    process, descendants = start_busy(start, tmp_path, mode)
    connections = [c for p in descendants for c in p.net_connections()]
    assert {c.laddr.ip for c in connections if c.status == "LISTEN"} == {"127.0.0.1"}
    # Ctrl-C goes to the whole foreground group.
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    assert finish(process)[0] in (-number, 128 + number)
    assert eventually(lambda: not any(map(is_alive, descendants)))


def test_a_dead_worker_stops_the_script(start, tmp_path):
    process, descendants = start_busy(start, tmp_path, "futures")
    next(p for p in descendants if "worker" in p.cmdline()).kill()
    code, errors = finish(process)
    assert code == 1
    assert "was killed by signal 9" in errors
    assert not any(map(is_alive, descendants))


@pytest.mark.parametrize(
    ("statement", "code", "message"),
    [
        ("sys.exit(0)", 0, ""),
        ("sys.exit(3)", 3, ""),
        ("raise KeyError('in script')", 1, "KeyError: 'in script'"),
        ("list(futures.map(int, 'xyz'))", 1, "ValueError: invalid literal"),
    ],
)
def test_exit_codes_and_exceptions_are_passed_on(tmp_path, capfd, statement, code, message):
    script = tmp_path / "script.py"
    script.write_text(
        f"import sys\nfrom scoop import futures\nif __name__ == '__main__':\n    {statement}"
    )
    before = set(psutil.Process().children())
    assert launch(script, [], 2) == code
    errors = capfd.readouterr().err
    assert message in errors
    assert ("Traceback" in errors) == bool(message)
    assert set(psutil.Process().children()) == before


def test_bad_arguments_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="no such script"):
        launch(tmp_path / "missing.py", [], 2)
    with pytest.raises(ValueError, match="workers"):
        launch(SCRIPTS / "busy.py", [], 0)


def test_a_long_task_runs_once(start, tmp_path):
    commands = {"pool": (PLAIN, "pool"), "futures": (OURS, "futures")}
    if CAN_ISOLATE:
        commands["stock"] = (STOCK, "pool")
    processes = {
        name: start(*launcher, SCRIPTS / "long_task.py", mode, directory=tmp_path / name)
        for name, (launcher, mode) in commands.items()
    }
    for name, process in processes.items():
        code, errors = finish(process)
        assert code == 0, errors
        assert sorted((tmp_path / name / "starts").read_text().split()) == ["0", "6"], name


def test_futures_shared_and_pools_under_our_launcher(start, tmp_path):
    code, errors = finish(start(*OURS, SCRIPTS / "launched.py", "-n", "two words"))
    assert code == 0, errors
    check_report(tmp_path, size=2, argv=["-n", "two words"])


@needs_namespaces
def test_pools_under_the_stock_launcher(start, tmp_path):
    errors = finish(start(*STOCK, SCRIPTS / "launched.py"))[1]
    assert "Traceback" not in errors
    check_report(tmp_path)


@needs_namespaces
def test_the_advice_for_windows_works(start, tmp_path):
    code, errors = finish(start(*PLAIN, SCRIPTS / "windows.py"))
    assert code == 1 and "`python -m scoop -n M script.py`, where M is N + 1" in errors
    errors = finish(start(*STOCK, SCRIPTS / "windows.py"))[1]
    assert "Traceback" not in errors
    assert json.loads((tmp_path / "report.json").read_text()) == {"size": 2, "processes": 2}


@needs_namespaces
def test_pools_across_two_network_namespaces(start, tmp_path):
    script = SCRIPTS / "two_hosts.sh"
    code, errors = finish(start(*UNSHARE, "sh", script, sys.executable, SCRIPTS / "launched.py"))
    if code == 77:
        pytest.skip(f"can't join two network namespaces: {errors}")
    assert "Traceback" not in errors
    check_report(tmp_path, networks=2)
