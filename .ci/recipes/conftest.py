"""A folder with a recipe, a simulated cloud, the rig and a daemon, all on loopback."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from datetime import UTC, datetime

import pytest
from rig import Rig


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Estate:
    def __init__(self, folder):
        self.folder = folder
        self.variables = {"PATH": os.environ["PATH"], "HCLOUD_TOKEN": "simulated", "TMPDIR": str(folder)}
        self.processes = []
        self.rig = None

    def start(self, *command, **options):
        options = {"cwd": self.folder, "env": self.variables, "stderr": (self.folder / "errors").open("a")} | options
        self.processes.append(subprocess.Popen(command, **options))
        return self.processes[-1]

    def open(self, recipe, speed, servers=0, has_load_balancer=False):
        self.speed = speed
        self.clock = ["--clock-speed", str(speed), "--clock-origin", datetime.now(UTC).isoformat()]
        flags = ["--listen", "127.0.0.1:0", "--servers", str(servers), "--load", "0", "--boot-time", "60s"]
        flags += [] if has_load_balancer else ["--no-load-balancer"]
        cloud = self.start("tidemark", "sim-cloud", *flags, *self.clock, stdout=subprocess.PIPE, text=True)
        self.variables["HCLOUD_ENDPOINT"] = cloud.stdout.readline().strip()
        self.cloud = self.variables["HCLOUD_ENDPOINT"].removesuffix("/v1")
        self.group = json.loads(self.tidemark("init", "--recipe", recipe, "--output", "json"))["groups"][0]
        # Several daemons run at once, so each needs a port of its own.
        self.edit(lambda text: f'listen = "127.0.0.1:0"\n{text}')

    def edit(self, change):
        config = self.folder / "tidemark.toml"
        config.write_text(change(config.read_text()))

    def go_live(self, program, **variables):
        self.tidemark("check")
        self.rig = Rig(self.cloud, self.folder / "servers", program, variables)
        self.start_daemon()
        self.tidemark("set", self.group, "mode=live")
        self.until("a first decision", lambda: self.tidemark("events", "--type", "decided").strip())

    def start_daemon(self):
        (self.folder / "data/address").unlink(missing_ok=True)
        self.daemon = self.start("tidemark", "run", *self.clock)
        self.until("the daemon", (self.folder / "data/address").exists)

    def tidemark(self, *arguments):
        ran = subprocess.run(["tidemark", *arguments], cwd=self.folder, env=self.variables, capture_output=True, check=False, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def seconds(self, minutes):
        """The real time that so many simulated minutes take."""
        return minutes * 60 / self.speed

    def until(self, what, is_so, seconds=420):
        deadline = time.monotonic() + seconds
        while not is_so():
            if time.monotonic() > deadline:
                told = self.tidemark("timeline", self.group) + self.tidemark("status") if self.rig else ""
                pytest.fail(f"gave up waiting for {what}\n{told}\n{(self.folder / 'errors').read_text()[-4000:]}")
            time.sleep(0.2)

    def until_empty(self):
        self.until("the last server to go", lambda: not self.rig.servers())

    def control(self, path):
        urllib.request.urlopen(f"{self.cloud}/sim/{path}", data=b"").close()

    def record(self):
        with urllib.request.urlopen(f"{self.cloud}/sim/record") as answer:
            return json.load(answer)

    def close(self):
        if self.rig:
            self.rig.end()
        for process in reversed(self.processes):
            process.terminate()
            process.wait()


@pytest.fixture
def isolation():
    assert os.environ.get("ISOLATED"), "this test writes to /etc; run it with .ci/recipes/isolated"


@pytest.fixture
def estate(tmp_path):
    estate = Estate(tmp_path)
    yield estate
    estate.close()
