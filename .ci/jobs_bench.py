"""How long jobs wait and what they cost, by the simulated cloud's own record. docs/internals/benchmarks.md has the method."""

import json
import os
import random
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

SPEED = 20
CONFIG = """listen = "127.0.0.1:0"
[groups.web]
members = "role=web"
mode = "live"
min = 0
max = 20
preset = "queue"
metrics.jobs = {{ url = "{cloud}/queues/web", pointer = "/total" }}
busy = {{ prometheus = "{cloud}/prometheus", query = "running_jobs" }}
template = {{ image = "debian-13", server_type = "cx23", location = "fsn1" }}
{keys}
"""
RUNNERS = "ephemeral = true\nreuse = true\n"


@contextmanager
def running(keys: str) -> Iterator[str]:
    """A cloud and a daemon. A server takes jobs a minute after its create or its rebuild."""
    clock = ["--clock-speed", str(SPEED), "--clock-origin", datetime.now(UTC).isoformat()]
    flags = ["--listen", "127.0.0.1:0", "--no-load-balancer", "--servers", "0", "--load", "0"]
    flags += ["--boot-time", "45s", "--jobs", "1m"]
    flags += ["--ephemeral"] if "ephemeral" in keys else []
    with tempfile.TemporaryDirectory() as folder:
        cloud = subprocess.Popen(["tidemark", "sim-cloud", *flags, *clock], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert cloud.stdout
        endpoint = cloud.stdout.readline().decode().strip()
        address = endpoint.removesuffix("/v1")
        Path(folder, "tidemark.toml").write_text(CONFIG.format(cloud=address, keys=keys))
        variables = {"PATH": os.environ["PATH"], "HCLOUD_ENDPOINT": endpoint, "HCLOUD_TOKEN": "simulated"}
        daemon = subprocess.Popen(["tidemark", "run", *clock], cwd=folder, env=variables, stderr=subprocess.DEVNULL)
        try:
            wait(5 * 60)
            yield address
        finally:
            for process in (daemon, cloud):
                process.terminate()
                process.wait()


def wait(simulated_seconds: float) -> None:
    time.sleep(simulated_seconds / SPEED)


def enqueue(cloud: str, jobs: int, seconds: int) -> None:
    urllib.request.urlopen(f"{cloud}/sim/queues/web?jobs={jobs}&seconds={seconds}", data=b"").close()


def record(cloud: str) -> Any:
    with urllib.request.urlopen(f"{cloud}/sim/record") as answer:
        return json.load(answer)


def second(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def runners(spare: int) -> str:
    chance = random.Random(1)
    arrivals = sorted(chance.uniform(0, 7200) for _ in range(120))
    with running(f"{RUNNERS}queue.spare = {spare}") as cloud:
        began = time.monotonic()
        for arrival in arrivals:
            wait(max(0, arrival - (time.monotonic() - began) * SPEED))
            enqueue(cloud, 1, chance.randint(60, 180))
        wait(10 * 60)
        seen = record(cloud)
        # The last paid hours run out. Spare servers would stay for good.
        wait(0 if spare else 60 * 60)
        servers = list(record(cloud)["servers"].values())

    waits = sorted(second(job["began"]) - second(job["arrived"]) for job in seen["queued"])
    starts = sorted(second(it["created"]) for it in servers)
    starts = sorted(starts + [second(rebuild["at"]) for it in servers for rebuild in it["rebuilds"]])
    # Each job takes one disk, so the Nth job asks for the Nth create or rebuild after the spare ones.
    reactions = sorted(at - second(job["arrived"]) for job, at in zip(seen["queued"], starts[spare:], strict=False))
    return (
        f"spare = {spare}: {len(waits)} jobs; to the call, median {statistics.median(reactions):.0f} s and at most "
        f"{reactions[-1]:.0f} s; wait, median {statistics.median(waits):.0f} s and 95th percentile "
        f"{waits[len(waits) * 95 // 100]:.0f} s; {sum(it['billed_hours'] for it in servers)} paid hours; "
        f"{sum(it['job_cut_off'] is not None for it in servers)} jobs cut off; "
        f"{seen['counters']['general_pool'] * 60 // 135} calls an hour"
    )


def steady_workers() -> str:
    with running("") as cloud:
        enqueue(cloud, 4, 4 * 3600)
        wait(20 * 60)
        before = record(cloud)["counters"]
        wait(3600)
        after = record(cloud)["counters"]
    return f"four steady workers: {after['reads'] + after['writes'] - before['reads'] - before['writes']} calls an hour"


if __name__ == "__main__":
    with ThreadPoolExecutor(3) as pool:
        for result in [pool.submit(runners, 0), pool.submit(runners, 3), pool.submit(steady_workers)]:
            print(result.result())
