"""Projects, commands and servers as separate processes, for benchmarks and tests."""

import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import psutil

from benchmarks.common import BIN, ROOT


def new_project(folder, checkout=ROOT):
    shutil.copytree(checkout / "conf", folder / "conf")
    for name in ("pyproject.toml", ".telemetry"):
        shutil.copy(checkout / name, folder)
    (folder / "src").mkdir()
    return folder


def peak_memory(*command, cwd=None):
    """Seconds, and the most gigabytes that the command and its children held together."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [BIN / command[0], *command[1:]], cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        try:
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        except psutil.Error:
            continue
        time.sleep(0.1)
    assert process.returncode == 0, command
    return time.perf_counter() - began, peak / 1e9


@contextmanager
def served(model):
    """`deq-rul serve` on a free loopback port: yields a function that posts JSON, and the process."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(body):
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"}
        )
        with opener.open(request, timeout=60) as response:
            return response.read()

    command = [BIN / "deq-rul", "serve", model, "--port", str(port)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                try:
                    opener.open(f"http://127.0.0.1:{port}/ping", timeout=5).close()
                    break
                except OSError:
                    time.sleep(0.2)
            yield post, server
        finally:
            server.terminate()
