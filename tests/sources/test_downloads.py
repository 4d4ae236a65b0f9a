"""Downloads, from a server of the test's own."""

import hashlib
import socket
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import pytest
from huggingface_hub import constants

from explorer.sources import pretrained
from explorer.sources.labelled import downloads
from explorer.sources.labelled.reading import open_examples
from tests.support.caps import full_disk

ROWS = np.random.default_rng(0).integers(10, size=(200, 3073), dtype=np.uint8).tobytes()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """It serves `content` as cifar10, under the length of the right file, and counts its `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests += 1
            self.send_response(served.status)
            self.send_header("Content-Length", str(len(ROWS)))
            self.end_headers()
            self.wfile.write(served.content)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.content, served.status, served.requests = ROWS, 200, 0
        served.handle_error = lambda *arguments: None  # a client that hangs up
        Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        entry = f"http://127.0.0.1:{served.server_port}/file", f"md5:{hashlib.md5(ROWS).hexdigest()}"
        monkeypatch.setitem(downloads.SETS, "cifar10", {"rows.bin": entry})
        monkeypatch.setenv(downloads.CACHE_VARIABLE, str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        served.shutdown()


def test_a_data_set_is_downloaded_once_and_again_if_its_copy_is_damaged(server, tmp_path):
    shares = []
    examples = open_examples("cifar10", report=lambda share, doing: shares.append(share))
    assert len(examples.train) + len(examples.test) == 200 and 0 < shares[1] < shares[2] < max(shares) == 1
    open_examples("cifar10")
    assert server.requests == 1
    (tmp_path / "cifar10/rows.bin").write_bytes(ROWS[: 100 * 3073])
    assert len(open_examples("cifar10").train) == len(examples.train) and server.requests == 2


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [(ROWS[: 100 * 3073], 200, ""), (ROWS[::-1], 200, "its checksum is wrong"), (ROWS, 404, "HTTPError")],
    ids=["cut short", "altered", "gone"],
)
def test_a_bad_download_is_refused_and_leaves_nothing(server, tmp_path, content, status, cause):
    server.content, server.status = content, status
    with pytest.raises(ValueError, match=f"rows.bin of cifar10 could not be downloaded .*{cause}"):
        open_examples("cifar10")
    assert not list(tmp_path.glob("cifar10/*"))


def test_a_stopped_download_leaves_nothing(server, tmp_path):
    def stop_halfway(share, doing):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        open_examples("cifar10", report=stop_halfway)
    assert not list(tmp_path.glob("cifar10/*"))
    assert len(open_examples("cifar10").classes) == 10


def test_a_full_disk_is_named_and_leaves_nothing(server, tmp_path):
    with full_disk(10**5), pytest.raises(ValueError, match=r"rows\.bin cannot be written in .* File too large"):
        open_examples("cifar10")
    assert not list(tmp_path.glob("cifar10/*"))


def test_with_no_network_a_pretrained_model_is_refused_at_once(tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/{revision}/{filename}")
        monkeypatch.setattr(time, "sleep", lambda seconds: pytest.fail("it waited to try again"))
        with pytest.raises(ValueError, match=r"resnet18 could not be downloaded .*ConnectError.* small works without"):
            pretrained.weights("resnet18")


def test_the_checksums_are_those_of_the_real_files(shared):
    """The copy of the training images at hand has other bytes than the published archive."""
    for name, (_, checksum) in list(downloads.SETS["mnist"].items())[1:]:
        assert checksum == f"md5:{hashlib.md5((shared / 'test-only/mnist' / name).read_bytes()).hexdigest()}"
