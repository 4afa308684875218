"""A simulated cloud and a daemon on one fast clock, for a browser to look at."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

ADMIN_TOKEN, READ_TOKEN = "admin-token", "read-token"
LIVE = 'load_balancer = "web-lb"\nmode = "live"\ntemplate.image = "debian-13"\n'


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def until(is_so: Callable[[], Any], seconds: float = 90) -> Any:
    end = time.monotonic() + seconds
    while True:
        try:
            if found := is_so():
                return found
        except OSError:
            pass
        assert time.monotonic() < end, "gave up waiting"
        time.sleep(0.1)


class Estate:
    def __init__(self, folder: Path, speed: int = 60) -> None:
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.cloud = f"http://127.0.0.1:{free_port()}"
        self.clock = ["--clock-speed", str(speed), "--clock-origin", f"{datetime.now(UTC):%FT%TZ}"]
        self.processes: list[subprocess.Popen[bytes]] = []
        self.environment = os.environ | {
            "HCLOUD_ENDPOINT": f"{self.cloud}/v1",
            "HCLOUD_TOKEN": "simulated",
            "TIDEMARK_CONFIG": str(folder / "tidemark.toml"),
            "TIDEMARK_ADMIN_TOKEN": ADMIN_TOKEN,
            "TIDEMARK_READ_TOKEN": READ_TOKEN,
        }

    def start(self, *arguments: str) -> None:
        with open(self.folder / f"{arguments[0]}.log", "ab") as log:
            command = ["tidemark", *arguments, *self.clock]
            self.processes.append(subprocess.Popen(command, env=self.environment, stdout=log, stderr=log))

    def start_cloud(self, flags: str) -> None:
        self.start("sim-cloud", "--listen", self.cloud.removeprefix("http://"), *flags.split())
        until(self.record)

    def write_file(self, group: str, top: str = "") -> None:
        """`{cloud}` in the top of the file stands for the simulated cloud's address."""
        top = top.replace("{cloud}", self.cloud)
        (self.folder / "tidemark.toml").write_text(f'listen = "{self.address}"\n{top}\n[groups.web]\n{group}')

    def start_daemon(self) -> None:
        self.start("run")
        until(lambda: self.processes[-1].poll() or self.group())
        assert self.processes[-1].poll() is None, (self.folder / "run.log").read_text()

    def stop_daemon(self) -> None:
        daemon = self.processes.pop()
        daemon.terminate()
        daemon.wait()

    def stop(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()

    def run(self, *arguments: str) -> str:
        command = ["tidemark", *arguments]
        done = subprocess.run(command, check=False, env=self.environment, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def ask(self, path: str) -> Any:
        request = urllib.request.Request(self.url + path, headers={"Authorization": f"Bearer {ADMIN_TOKEN}"})
        return json.load(urllib.request.urlopen(request))

    def group(self) -> Any:
        return self.ask("/v1/groups/web")

    def await_serving(self, servers: int) -> None:
        until(lambda: [it["phase"] for it in self.group()["servers"]] == ["serving"] * servers)

    def record(self) -> Any:
        return json.load(urllib.request.urlopen(f"{self.cloud}/sim/record"))

    def publish_failing_snapshot(self) -> int:
        urllib.request.urlopen(f"{self.cloud}/sim/faults/failing-snapshot", b"")
        request = urllib.request.Request(f"{self.cloud}/v1/images?type=snapshot", headers={"Authorization": "Bearer any"})
        return int(json.load(urllib.request.urlopen(request))["images"][0]["id"])

    def set_load(self, servers: float) -> None:
        body = json.dumps({"site": "web", "demand": servers}).encode()
        urllib.request.urlopen(urllib.request.Request(f"{self.cloud}/sim/load", body, {"Content-Type": "application/json"}))
