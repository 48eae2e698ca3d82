import hashlib
import io
import os
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deq_rul.errors import InputError
from deq_rul.importing import cmapss
from deq_rul.importing.cmapss import load_subset
from deq_rul.importing.files import read_table

ROWS = "".join(f"{unit} {cycle}{' 1.2345' * 24}  \n" for unit in (1, 2) for cycle in (1, 2)).encode()
FILES = {"train_FD001.txt": ROWS, "test_FD001.txt": ROWS, "RUL_FD001.txt": b"140 \n7 \n"}
BROKEN = ["404", "html", "half", "nothing", "altered"]


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def server(monkeypatch):
    """The address of a loopback server with made-up files, and the paths asked of it."""
    monkeypatch.setattr(cmapss, "SHA256", {n: hashlib.sha256(c).hexdigest() for n, c in FILES.items()})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    whole, asked = zipped(FILES), []
    bodies = {"html": b"<html>", "half": whole[:500], "nested": zipped({"6. Set/CMAPSSData.zip": whole})}
    bodies["altered"] = zipped(FILES | {"RUL_FD001.txt": b"1\n2\n"})

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if self.path == "/silent":
                self.rfile.read()  # until the client hangs up
                return
            self.send_response(404 if self.path == "/404" else 200)
            self.end_headers()
            self.wfile.write(bodies.get(self.path[1:], b""))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{http.server_port}/", asked
        http.shutdown()


def test_callers_at_once_fall_through_to_a_good_address(tmp_path, server):
    urls = [server[0] + path for path in [*BROKEN, "nested"]]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: load_subset("FD001", "test", tmp_path, None, urls), range(2)))
    assert [test["rul"].tolist() for test in results] == [[141, 140, 8, 7]] * 2
    assert [file.name for file in tmp_path.iterdir()] == ["CMAPSSData.zip"]


def test_every_failure_is_reported_and_nothing_is_left(tmp_path, server):
    with pytest.raises(InputError, match=r"(?s)" + ".*".join([*BROKEN, "CMAPSS_SOURCE"])):
        load_subset("FD001", "train", tmp_path, None, [server[0] + path for path in BROKEN])
    assert not list(tmp_path.iterdir())


def test_a_server_that_never_answers_is_given_up_for_the_next(tmp_path, server):
    train = load_subset("FD001", "train", tmp_path, None, [server[0] + "silent", server[0] + "nested"], timeout=1)
    assert len(train) == 4 and server[1] == ["/silent", "/nested"]


def test_neither_a_bad_source_nor_a_zip_placed_by_hand_connects(tmp_path, server):
    with pytest.raises(InputError, match="CMAPSS_SOURCE is"):
        load_subset("FD001", "train", tmp_path, str(tmp_path / "typo"), [server[0] + "nested"])
    (tmp_path / "CMAPSSData.zip").write_bytes(zipped(FILES))
    assert load_subset("FD001", "train", tmp_path, None, [server[0] + "nested"]).shape == (4, 26)
    assert not server[1]


@pytest.mark.parametrize("cut", [5, 60])
def test_a_truncated_file_is_refused(tmp_path, cut):
    for name, content in (FILES | {"train_FD001.txt": ROWS[:-cut]}).items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=r"train_FD001\.txt, line 4"):
        load_subset("FD001", "train", tmp_path, None, [])
    with pytest.raises(InputError, match=r"train_FD001\.txt, line 4"):
        read_table([tmp_path / "train_FD001.txt"])


@pytest.mark.skipif(not os.environ.get("CMAPSS_SOURCE"), reason="CMAPSS_SOURCE is not set")
def test_nasas_files(tmp_path):
    train, test = (load_subset("FD001", part, tmp_path, os.environ["CMAPSS_SOURCE"], []) for part in ("train", "test"))
    assert (train.shape, test.shape) == ((20_631, 26), (13_096, 27))
