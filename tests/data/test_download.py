"""The download, against a mirror of our own on loopback."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from torchvision import datasets

from tests.commands import assert_refused, seqwgan_command, summary, train
from tests.image_sets import write_set


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        if server.fault == "missing":
            self.send_error(404)
            return
        body = (server.folder / self.path.rpartition("/")[2]).read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if server.fault == "stalls":
            server.closing.wait(30)
        elif server.fault == "breaks off":
            self.wfile.write(body[:100])
        else:
            self.wfile.write(body[::-1] if server.fault == "corrupt" else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/seqwgan/data"


@pytest.fixture
def mirror(tmp_path, monkeypatch, cache):
    """Takes the place of torchvision's mirrors, so that no test can reach another host."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.folder, server.fault = write_set(tmp_path / "served", suffix=".gz"), None
    server.requests, server.closing = [], threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}/"
    files = [(p.name, hashlib.md5(p.read_bytes()).hexdigest()) for p in server.folder.iterdir()]
    monkeypatch.setenv("no_proxy", "*")
    for published in (datasets.MNIST, datasets.FashionMNIST):
        monkeypatch.setattr(published, "mirrors", [server.url])
        monkeypatch.setattr(published, "resources", files)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()


def train_online(folder, *overrides):
    brief = "train.steps=1", "train.critic_iterations=1"
    return train(folder, "data.bundled=false", *brief, *overrides)


@pytest.mark.parametrize(("name", "title"), [("mnist", "MNIST"), ("fashion_mnist", "FashionMNIST")])
def test_a_set_is_fetched_once_into_the_cache(mirror, cache, name, title):
    for run in ("first", "second"):
        mirror.requests.clear()
        result = train_online(run, f"data={name}")
        assert (result.status, result.err) == (0, "")
        assert summary(run)["data"]["source"] == str(cache / title / "raw")
        assert len(set(mirror.requests)) == (4 if run == "first" else 0)
    assert socket.getdefaulttimeout() is None


@pytest.mark.broad
@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("fault", ["missing", "stalls", "breaks off", "corrupt"])
def test_a_failed_download_falls_back_plainly_and_leaves_nothing(mirror, cache, fault, own):
    mirror.fault = fault
    chosen = [f"data.mirror={mirror.url}own"] if own else []
    result = train_online("run", "data.timeout=0.3", *chosen)
    assert result.status == 0
    assert mirror.url + ("own" if own else "") in result.err
    assert "Using the bundled sample" in result.err
    assert summary("run")["data"]["source"] == "bundled sample"
    assert summary("run")["data"]["sequences"] == 9600
    assert {path.name for path in cache.parent.glob("**/raw/*")} <= {"download.lock"}

    mirror.fault = None
    assert train_online("again", *chosen).err == ""


def test_what_a_user_s_own_mirror_served_reaches_no_other_run(mirror, cache):
    """Its files have no checksum to be held to."""
    assert train_online("own", f"data.mirror={mirror.url}own").status == 0
    mirror.requests.clear()
    assert train_online("usual").status == 0
    assert len(set(mirror.requests)) == 4


def test_a_run_that_fell_back_resumes_on_the_sample(mirror):
    mirror.fault = "missing"
    train_online("run")
    mirror.fault = None
    assert seqwgan_command("train", "resume=run", "train.steps=2").status == 0
    assert summary("run")["data"]["source"] == "bundled sample"


def test_fashion_mnist_has_no_fallback(mirror):
    mirror.fault = "missing"
    assert_refused(
        train_online("run", "data=fashion_mnist"), "could not be downloaded", "data.root"
    )


def test_the_smoke_preset_stays_offline(mirror):
    assert train("run", "model.backend=torch", "train.steps=1").status == 0
    assert mirror.requests == []
