"""Runs `kedro` and `deq-rul` in forks of one process that has already imported them, which saves seconds a run."""

import multiprocessing
import os
import resource
import signal
import sys
from pathlib import Path
from typing import NamedTuple

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.pipelines.preload"])
BYTES_BEFORE_THE_FAULT = 40


class Done(NamedTuple):
    status: int
    output: str


def cut_short(name, kill):
    """Have the kernel stop the write of the file `name` part-way: by killing the process, or as a full disk does."""

    def on_open(event, arguments):
        if event == "open" and str(arguments[0]).endswith(name) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL if kill else signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (BYTES_BEFORE_THE_FAULT, BYTES_BEFORE_THE_FAULT))

    sys.addaudithook(on_open)


def refuse_writes(folder):
    """As a read-only mount does. File modes would not stop root."""

    def on_write(event, arguments):
        writes = event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if writes and isinstance(arguments[0], str | Path) and Path(arguments[0]).absolute().is_relative_to(folder):
            raise OSError(30, "Read-only file system", str(arguments[0]))

    sys.addaudithook(on_write)


def _main(command, folder, output, prepare):
    os.chdir(folder)
    for stream in (1, 2):
        os.dup2(output.fileno(), stream)
    if prepare:
        prepare()
    sys.argv = command
    if command[0] == "kedro":
        from kedro.framework.cli import main
    else:
        from deq_rul.command import main
    main()


class Running:
    def __init__(self, folder, *command, prepare=None):
        self._reading, writing = FORKS.Pipe(duplex=False)
        self.process = FORKS.Process(target=_main, args=(list(map(str, command)), folder, writing, prepare))
        self.process.start()
        writing.close()

    def wait(self):
        with open(self._reading.fileno(), closefd=False) as stream:
            output = stream.read()
        self.process.join()
        return Done(self.process.exitcode, output)


def run(folder, *command, fails=False, prepare=None):
    """What the command printed."""
    done = Running(folder, *command, prepare=prepare).wait()
    assert bool(done.status) == fails, done.output[-4000:]
    return done.output


def kedro(folder, *arguments, **options):
    return run(folder, "kedro", "run", *arguments, **options)
