"""The recipes haproxy, caddy and nginx, against the real proxies and under wrk. Each test needs `isolated`."""

import json
import re
import shutil
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
import ssh
from rig import write_program

pytestmark = pytest.mark.usefixtures("isolation")


class HAProxy:
    state = Path("/etc/haproxy/haproxy.cfg")

    def __init__(self, estate):
        self.estate = estate
        template = estate.folder / "haproxy.cfg.in"
        template.write_text(template.read_text().replace("mode http", "mode http\n    retries 0"))
        write_systemctl('kill -USR2 "$(cat /run/haproxy.pid)"')
        self.forget()

    def forget(self):
        shutil.copy(self.estate.folder / "haproxy.cfg.in", self.state)

    def start(self):
        return self.estate.start("/usr/sbin/haproxy", "-W", "-f", self.state, "-p", "/run/haproxy.pid")


class Caddy:
    state = Path("/etc/caddy/Caddyfile")

    def __init__(self, estate):
        self.estate = estate
        estate.variables["HOME"] = str(estate.folder)
        Path("/proc/sys/net/ipv4/tcp_migrate_req").write_text("1")
        self.forget()

    def forget(self):
        self.state.write_text(":80\nrespond 503\n")

    def start(self):
        return self.estate.start("caddy", "run", "--adapter", "caddyfile", "--config", self.state)


class Nginx:
    state = Path("/etc/nginx/tidemark/servers.conf")

    def __init__(self, estate):
        self.estate = estate
        Path("/etc/nginx/sites-enabled/default").unlink()
        site = (estate.folder / "site.conf").read_text()
        Path("/etc/nginx/conf.d/site.conf").write_text(site.replace("proxy_pass", "proxy_next_upstream off;\nproxy_pass"))
        shutil.copy(estate.folder / "nginx.sh", "/usr/local/bin/tidemark-nginx")
        write_systemctl("/usr/sbin/nginx -s reload")
        ssh.allow_root()
        # One connection serves all calls, which come thirty times as often on the rig's clock.
        options = "HostName 127.0.0.2\nStrictHostKeyChecking accept-new\nControlMaster auto\nControlPath /run/ssh-proxy"
        Path("/root/.ssh/config").write_text(f"Host proxy\n{options}\n")
        host = {"DISK": str(estate.folder), "SERVER_ADDRESS": "127.0.0.2", "PATH": "/usr/local/bin:/usr/bin:/bin"}
        estate.start("sh", "-c", ssh.SSHD, env=host)
        estate.until("sshd", lambda: subprocess.run(["ssh", "proxy", "true"], capture_output=True, check=False).returncode == 0)
        estate.start("ssh", "-N", "proxy")

    def forget(self):
        shutil.rmtree(self.state.parent)

    def start(self):
        return self.estate.start("/usr/sbin/nginx", "-g", "daemon off;")


PROXIES = {"haproxy": HAProxy, "caddy": Caddy, "nginx": Nginx}


def write_systemctl(reload):
    write_program(Path("/usr/local/bin/systemctl"), f"#!/bin/sh\n{reload}\n")


def answers():
    try:
        with urllib.request.urlopen("http://127.0.0.1/", timeout=2):
            return True
    except OSError:
        return False


class Site:
    def __init__(self, estate, recipe, own=2):
        self.estate = estate
        estate.variables["PATH"] = "/usr/local/bin:" + estate.variables["PATH"]
        estate.open(recipe, speed=30, servers=own)
        estate.control("faults/good-snapshot")
        self.proxy = PROXIES[recipe](estate)
        self.process = self.proxy.start()
        time.sleep(1)
        estate.go_live(["/usr/bin/python3", "workers/web.py"])

    def group(self):
        return json.loads(self.estate.tidemark("status", "web", "--output", "json"))

    def routed(self):
        return len(re.findall(r"127\.[12]\.\d+\.\d+:8080", self.proxy.state.read_text() if self.proxy.state.exists() else ""))

    def scale(self, size):
        self.estate.tidemark("scale", "web", str(size), "--hold", "10h", "--yes", "--wait")
        self.estate.until(f"{size} servers in the proxy", lambda: self.routed() == size)

    def send_requests(self):
        self.estate.until("the proxy", answers)
        script = Path(__file__).with_name("workers") / "mix.lua"
        flags = ["--threads", "1", "--connections", "16", "--duration", "1h", "--timeout", "10s", "--script", script]
        self.wrk = self.estate.start("wrk", *flags, *CLIENT, "http://127.0.0.1/", stdout=subprocess.PIPE, text=True)

    def count_requests(self):
        """Returns how many were made, and how many failed."""
        self.wrk.send_signal(signal.SIGINT)
        report = self.wrk.communicate()[0]
        failures = re.findall(r"(?:connect|read|write|timeout|responses:) (\d+)", report)
        print(*re.findall(r"Socket errors.*|Non-2xx.*", report))
        return int(re.search(r"(\d+) requests in", report)[1]), sum(map(int, failures))

    def renew(self):
        image = self.estate.tidemark("snapshot", "web", "web-1", "--yes").strip()
        self.estate.tidemark("deploy", "web", "v2", "--image", image, "--watch", "1m", "--yes")


# Each request has a connection of its own, since a proxy may close an idle one at any time.
CLIENT = ["--header", "Connection: close"]


@pytest.mark.parametrize("recipe", PROXIES)
def test_no_request_fails(estate, recipe):
    site = Site(estate, recipe)
    # The orders set the size, so that each step is sure to occur.
    estate.tidemark("set", "web", "target.value=100000")
    site.send_requests()
    site.scale(4)
    site.scale(3)
    estate.until("a released server", lambda: any(it["stage"] == "released" for it in site.group()["servers"]))
    site.scale(4)
    assert len(estate.rig.booted) == 4
    estate.daemon.kill()
    estate.daemon.wait()
    time.sleep(estate.seconds(2))
    estate.start_daemon()
    site.renew()
    made, failed = site.count_requests()
    while made < 100_000 and not failed:
        site.send_requests()
        time.sleep(10)
        more, failed = site.count_requests()
        made += more
    print(f"{recipe}: {failed} of {made} requests failed")
    assert failed == 0
    assert len(estate.rig.booted) == 6

    before = site.proxy.state.stat().st_mtime_ns
    time.sleep(estate.seconds(3))
    assert site.proxy.state.stat().st_mtime_ns == before

    site.process.terminate()
    site.process.wait()
    site.process = site.proxy.start()
    assert site.routed() == 4
    estate.until("the proxy", answers, seconds=5)

    site.process.terminate()
    site.process.wait()
    site.proxy.forget()
    site.proxy.start()
    estate.until("every server", lambda: site.routed() == 4 and answers(), seconds=estate.seconds(2))
    estate.tidemark("replay", "--verify")


@pytest.mark.parametrize("recipe", PROXIES)
def test_an_empty_group_is_survived_and_the_proxys_count_grows_it(estate, recipe):
    site = Site(estate, recipe, own=0)
    estate.until("an empty list", lambda: '"servers":[]' in estate.tidemark("events", "--type", "route_applied", "--output", "json"))
    assert site.process.poll() is None
    estate.tidemark("set", "web", "target.value=2", "max=3")
    site.send_requests()
    estate.until("a third server", lambda: site.routed() == 3)


def test_without_a_drain_window_requests_are_lost(estate):
    site = Site(estate, "haproxy")
    estate.tidemark("set", "web", "target.value=100000", "drain_window=0s")
    site.scale(4)
    site.send_requests()
    site.renew()
    made, failed = site.count_requests()
    print(f"with no drain window: {failed} of {made} requests failed")
    assert failed > 0
