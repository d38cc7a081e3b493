"""What a real TensorBoard server, with its default loader, makes of runs."""

import json
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request

import pytest

from tests.commands import seqwgan_command, tiny
from tests.processes import free_port

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("board") / "outputs", free_port()
    shown = "eval.every=20", "log.samples_every=null"
    commands = [
        tiny(folder / "plain", *shown, "train.steps=40"),
        ("train", f"resume={folder / 'plain'}", "train.steps=60"),
        tiny(None, "optim.lr=1e-3,1e30", f"hydra.sweep.dir={folder / 'rates'}", "-m"),
        tiny(None, "loss.lambda_gp=1,5", f"hydra.sweep.dir={folder / 'weights'}", "-m"),
    ]
    for command in commands:
        assert seqwgan_command(*command).status == 0

    def get(path, body=None, **query):
        query |= {"request": json.dumps(body)} if body else {}
        address = f"http://127.0.0.1:{port}/data/{path}?{urllib.parse.urlencode(query)}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(address, timeout=30) as reply:
            return json.load(reply)

    options = f"--logdir={folder}", "--host=127.0.0.1", f"--port={port}"
    with subprocess.Popen([sys.executable, "-m", "tensorboard.main", *options]) as server:
        try:
            for _ in range(240):
                time.sleep(0.5)
                try:
                    if len(get("plugin/scalars/tags")) >= 7:
                        break
                except (urllib.error.URLError, ConnectionError):
                    continue
            time.sleep(1)
            yield get
        finally:
            server.terminate()


@pytest.mark.parametrize("plugin", ["scalars", "images"])
def test_every_curve_and_picture_has_its_description(ask, plugin):
    tags = ask(f"plugin/{plugin}/tags")["plain"]
    assert tags
    assert [name for name, facts in tags.items() if not facts["description"]] == []


def test_the_slider_has_the_start_and_both_sides_of_a_resume(ask):
    steps = [each["step"] for each in ask("plugin/images/images", run="plain", tag="samples")]
    assert {0, 40, 48, 60} <= set(steps)
    assert len(steps) == 10


def test_hparams_has_numbers_for_the_keys_of_both_sweeps(ask):
    columns = ask("plugin/hparams/experiment", {"experimentName": ""})["hparamInfos"]
    kinds = {column["name"]: column["type"] for column in columns}
    assert kinds["optim.lr"] == kinds["loss.lambda_gp"] == "DATA_TYPE_FLOAT64"


def test_hparams_has_each_trial_once_with_its_name_status_and_last_settings(ask):
    statuses = [f"STATUS_{name}" for name in ("UNKNOWN", "SUCCESS", "FAILURE")]
    request = {"allowedStatuses": statuses, "sliceSize": 20}
    groups = {g["name"]: g for g in ask("plugin/hparams/session_groups", request)["sessionGroups"]}
    assert {name: {s["status"] for s in group["sessions"]} for name, group in groups.items()} == {
        "plain": {"STATUS_SUCCESS"},
        "rates: optim.lr=0.001": {"STATUS_SUCCESS"},
        "rates: optim.lr=1e+30": {"STATUS_FAILURE"},
        "weights: loss.lambda_gp=1": {"STATUS_SUCCESS"},
        "weights: loss.lambda_gp=5": {"STATUS_SUCCESS"},
    }
    assert groups["plain"]["hparams"]["train.steps"] == 60
