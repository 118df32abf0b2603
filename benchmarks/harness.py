"""Runs each contender in a single-threaded process of its own."""

import json
import os
import subprocess
import sys

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def isolated(script, *arguments, python=sys.executable):
    """Run `script --child ARGUMENTS` and return what it passed to `serve`."""
    command = [python, str(script), "--child", json.dumps(arguments)]
    done = subprocess.run(
        command, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def serve(function):
    """In a child process, print the result of `function` and exit."""
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(function(*json.loads(sys.argv[2]))))
        sys.exit()
