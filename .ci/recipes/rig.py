"""A real process for each server that a simulated cloud boots.

Each has its server's host name and its own copy of /etc, /home and /opt, and learns its loopback address from
SERVER_ADDRESS. It gets SIGTERM at a shutdown, and is killed when its server is off, rebuilt or deleted. It needs root.
"""

import json
import os
import shutil
import signal
import subprocess
import threading
import urllib.request
from pathlib import Path
from typing import Any

BOOT = """
    hostname "$SERVER_NAME"
    for folder in etc home opt; do
        [ ! -d "$DISK/$folder" ] || mount --bind "$DISK/$folder" "/$folder"
    done
    exec "$@"
"""


class Rig:
    """`program` stands for what the image starts at boot. Without one, the user data is run, as cloud-init would."""

    def __init__(self, cloud: str, folder: Path, program: list[str] | None, variables: dict[str, str]) -> None:
        self.cloud, self.folder, self.program, self.variables = cloud, folder, program, variables
        # By server and number of rebuilds.
        self.running: dict[tuple[int, int], subprocess.Popen[bytes]] = {}
        self.signalled: set[tuple[int, int]] = set()
        self.booted: list[str] = []
        self.most_at_once = 0
        self.ended = threading.Event()
        self.thread = threading.Thread(target=self.follow)
        self.thread.start()

    def servers(self) -> list[dict[str, Any]]:
        with urllib.request.urlopen(f"{self.cloud}/sim/servers") as answer:
            return list(json.load(answer))

    def follow(self) -> None:
        try:
            while not self.ended.wait(0.05):
                self.match(self.servers())
        finally:
            self.match([])

    def match(self, servers: list[dict[str, Any]]) -> None:
        disks = {(it["id"], it["rebuilds"]): it for it in servers if it["status"] in ("running", "stopping")}
        for disk in self.running.keys() - disks.keys():
            process = self.running.pop(disk)
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        for disk, server in disks.items():
            if server["status"] == "running" and disk not in self.running:
                self.running[disk] = self.boot(server)
            elif server["status"] == "stopping" and disk in self.running.keys() - self.signalled:
                self.signalled.add(disk)
                if self.running[disk].poll() is None:
                    os.killpg(self.running[disk].pid, signal.SIGTERM)
        self.most_at_once = max(self.most_at_once, len(self.running))

    def boot(self, server: dict[str, Any]) -> subprocess.Popen[bytes]:
        disk = self.folder / f"{server['id']}-{server['rebuilds']}"
        (disk / "bin").mkdir(parents=True, exist_ok=True)
        poweroff = f"curl --silent --request POST {self.cloud}/sim/servers/{server['name']}/poweroff"
        write_program(disk / "bin/poweroff", f"#!/bin/sh\n{poweroff}\n")
        if self.program is None and not (disk / "etc").exists():
            write_program(disk / "user-data", server["user_data"])
            shutil.copytree("/etc", disk / "etc", symlinks=True)
            (disk / "home").mkdir()
            (disk / "opt").mkdir()
        variables = self.variables | {
            "PATH": f"{disk}/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "LC_ALL": "C.UTF-8",
            "DISK": str(disk),
            "SERVER_NAME": server["name"],
            "SERVER_ADDRESS": server["address"],
        }
        self.booted.append(server["name"])
        namespaces = ["unshare", "--uts", "--mount", "--pid", "--fork", "--kill-child"]
        with (disk / "console").open("ab") as console:
            return subprocess.Popen(
                [*namespaces, "sh", "-ec", BOOT, "boot", *(self.program or [str(disk / "user-data")])],
                cwd=Path(__file__).parent,
                env=variables,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )

    def end(self) -> None:
        self.ended.set()
        self.thread.join()


def write_program(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)
