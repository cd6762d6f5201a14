"""Runs `python -m MODULE` in a fork of a server that has already imported the large third-party libraries.

Those imports are a third of the CPU time of a small run. The server imports nothing of harness and runs no test code.
"""

import multiprocessing
import os
import runpy
import sys
import sysconfig
import time

IS_SUPPORTED = sys.platform == "linux"
READ_SIZE = 2**16
PRELOADED_MODULES = [
    *("pytest", "numpy", "pandas", "pyarrow.compute", "pyarrow.csv", "pyarrow.parquet"),
    *("scipy.optimize", "scipy.sparse", "scipy.special", "matplotlib.figure", "jinja2", "pygal"),
]


def execute_module(module, args, directory, environment, output_pipe):
    """Give this fork the state of a new interpreter, and run `module` as its main module."""
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    with output_pipe:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output_pipe.fileno(), stream.fileno())
    # The fork has the test process's sys.path, and has imported this package through it.
    for name in (__name__, __package__):
        del sys.modules[name]
    python_paths = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    installed_paths = sys.path[sys.path.index(sysconfig.get_path("stdlib")) :]
    sys.path[:] = [str(directory), *python_paths, *installed_paths]
    sys.dont_write_bytecode = False
    sys.argv = [module, *args]
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def run_module(module, args, *, directory, environment, timeout):
    """Return the exit code, and standard output and standard error as one text."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED_MODULES)
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=execute_module, args=(module, args, directory, environment, writer))
    with writer:
        process.start()
    deadline = time.monotonic() + timeout
    output = b""
    try:
        while reader.poll(max(0, deadline - time.monotonic())) and (chunk := os.read(reader.fileno(), READ_SIZE)):
            output += chunk
        process.join(max(0, deadline - time.monotonic()))
        text = output.decode(errors="replace")
        assert process.exitcode is not None, f"{module} exceeded timeout={timeout} s:\n{text}"
        return process.exitcode, text
    finally:
        process.kill()
        reader.close()
