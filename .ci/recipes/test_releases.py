"""The recipes ssh-deploy and image-per-release, against a real sshd on every server. Each test needs `isolated`."""

import json
import subprocess
import urllib.request
from pathlib import Path

import pytest
import ssh

pytestmark = pytest.mark.usefixtures("isolation")

# Each server has its own /opt, and an application that fails to start with a broken release.
SERVER = f"""
    mkdir -p "$DISK/opt" && mount --bind "$DISK/opt" /opt
    printf '#!/bin/sh\\n! grep --quiet broken /opt/app/release\\n' >"$DISK/bin/systemctl" && chmod +x "$DISK/bin/systemctl"
    {ssh.SSHD}
"""
AWKWARD = "v2 'it's' $(touch /opt/owned) \"`id`\" \\"


def go_live(estate, recipe):
    ssh.allow_root()
    estate.open(recipe, speed=60, servers=2, has_load_balancer=True)
    estate.tidemark("snapshot", "web", "--yes")
    estate.go_live(["sh", "-c", SERVER])


def releases(estate):
    """Those of the servers that run."""
    files = [estate.folder / f"servers/{it['id']}-0/opt/app/release" for it in estate.rig.servers()]
    return [it.read_text().removesuffix("\n") if it.exists() else None for it in files]


def run(estate, *command):
    return subprocess.run(command, cwd=estate.folder, env=estate.variables, capture_output=True, check=False, text=True)


def test_ssh_deploy(estate):
    go_live(estate, "ssh-deploy")
    # With one address in the pool, each new server has that of the one before it.
    estate.control("primary-ips?pool=one")
    estate.tidemark("set", "web", "template.primary_ips=pool=one", "min=3")
    estate.tidemark("deploy", "web", "v1", "--watch", "1m")
    estate.tidemark("deploy", "web", AWKWARD, "--watch", "1m")
    assert releases(estate) == [AWKWARD] * 3
    assert not list(estate.folder.glob("servers/*/opt/owned"))

    broken = run(estate, "tidemark", "deploy", "web", "broken", "--watch", "1m")
    assert (broken.returncode, "it turned back" in broken.stderr) == (1, True)
    assert releases(estate) == [AWKWARD] * 3

    first = estate.rig.servers()[2]
    estate.control(f"servers/{first['name']}/poweroff")
    estate.until("its successor", lambda: estate.rig.servers()[-1]["id"] != first["id"] and releases(estate) == [AWKWARD] * 3)
    assert estate.rig.servers()[2]["address"] == first["address"]
    assert not (estate.folder / f"known-hosts/{first['id']}").exists()

    # A known server that shows another key is refused.
    known = min(estate.folder.glob("known-hosts/*"))
    known.write_text(f"{known.read_text().split()[0]} {ssh.KEY.with_suffix('.pub').read_text()}")
    assert run(estate, "tidemark", "deploy", "web", "v3", "--watch", "0s").returncode == 1
    assert "HOST IDENTIFICATION HAS CHANGED" in (estate.folder / "errors").read_text()


def test_image_per_release(estate):
    go_live(estate, "image-per-release")
    order = json.dumps({"name": "builder", "server_type": "cx23", "image": "debian-13", "location": "fsn1"}).encode()
    request = urllib.request.Request(f"{estate.cloud}/v1/servers", order, {"Authorization": "Bearer simulated"})
    with urllib.request.urlopen(request) as answer:
        address = json.load(answer)["server"]["public_net"]["ipv4"]["ip"]
    Path("/root/.ssh/config").write_text(f"Host builder\nHostName {address}\nStrictHostKeyChecking accept-new\n")
    estate.tidemark("scale", "web", "3", "--hold", "10h", "--wait")

    released = run(estate, "./release.sh", AWKWARD)
    assert released.returncode == 0, released.stderr

    assert AWKWARD in releases(estate)
    group = json.loads(estate.tidemark("status", "web", "--output", "json"))
    newest = estate.record()["servers"][str(group["servers"][-1]["id"])]
    assert (group["release"], group["size"]) == (AWKWARD, 3)
    assert "from builder" in newest["image"]
