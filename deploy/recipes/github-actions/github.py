#!/usr/bin/env python3
"""What Tidemark asks of GitHub, for the repository GITHUB_REPOSITORY.

jobs      prints the queued and running jobs that these runners can take
busy      prints 1 if the runner TIDEMARK_SERVER_NAME has a job, and otherwise 0
register  registers that runner for one job, and prints what its user data needs
forget    removes its registration; GitHub refuses while it has a job
"""

import hashlib
import json
import os
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

LABELS = ["self-hosted", "linux", "hetzner"]
DEFAULT_RUNNER_GROUP = 1
PAGE_SIZE = 100
# Counting leaves this much of the hourly limit to registrations and to your other tools.
RESERVE = 1000
# GitHub's secondary limit is 15 a second.
MOST_REQUESTS_A_SECOND = 8
# An older count is not printed, so that Tidemark sees a gap.
OLDEST_COUNT_SECONDS = 60


class NoRedirect(urllib.request.HTTPRedirectHandler):
    """The token goes to the API's own address alone."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class GitHub:
    def __init__(self, cache: dict[str, Any]) -> None:
        api = os.environ.get("GITHUB_API_URL", "https://api.github.com")
        self.base = f"{api}/repos/{setting('GITHUB_REPOSITORY')}/actions"
        self.cache = cache
        self.answers: dict[str, Any] = {}
        self.requests = 0
        self.charged = 0
        self.remaining = RESERVE * 5
        self.resets_at = time.time()
        self.retry_at = 0.0

    def call(self, method: str, path: str, body: Any = None) -> Any:
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {setting('GITHUB_TOKEN')}",
            "Content-Type": "application/json",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        # An answer that has not changed does not count against the hourly limit.
        known = self.cache.get(path)
        if known and known["etag"]:
            headers["If-None-Match"] = known["etag"]
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.base + path, data, headers, method=method)
        try:
            answer = urllib.request.build_opener(NoRedirect).open(request, timeout=8)
        except urllib.error.HTTPError as error:
            answer = error
        self.requests += 1
        self.remaining = int(answer.headers.get("X-RateLimit-Remaining", self.remaining))
        self.resets_at = float(answer.headers.get("X-RateLimit-Reset", self.resets_at))
        if answer.status in (403, 429):
            self.retry_at = time.time() + float(answer.headers.get("Retry-After", 60))
        if answer.status != 304:
            self.charged += 1
            if answer.status >= 300:
                raise OSError(f"GitHub answered {answer.status} to {method} {path}")
            known = {"etag": answer.headers.get("ETag"), "body": json.loads(answer.read() or "null")}
        self.answers[path] = known
        return known and known["body"]

    def every(self, path: str, key: str) -> list[Any]:
        items: list[Any] = []
        while True:
            page = self.call("GET", f"{path}&per_page={PAGE_SIZE}&page={len(items) // PAGE_SIZE + 1}")[key]
            items += page
            if len(page) < PAGE_SIZE:
                return items

    def next_count_at(self, began: float) -> float:
        """Spreads what is left of the limit over the rest of its hour."""
        counts_left = (self.remaining - RESERVE) // max(self.charged, 1)
        by_the_hour = (self.resets_at - began) / max(counts_left, 1) if self.charged else 0
        return max(self.retry_at, began + max(by_the_hour, self.requests / MOST_REQUESTS_A_SECOND))


def setting(name: str) -> str:
    return os.environ.get(name) or sys.exit(f"set {name} in Tidemark's environment")


def count_jobs(github: GitHub) -> int:
    statuses = ("queued", "in_progress")
    runs = {run["id"] for it in statuses for run in github.every(f"/runs?status={it}", "workflow_runs")}
    with ThreadPoolExecutor(4) as pool:
        pages = pool.map(lambda run: github.every(f"/runs/{run}/jobs?filter=latest", "jobs"), runs)
        jobs = [job for page in pages for job in page if job["status"] in statuses]
    return sum(1 for job in jobs if job["labels"] and {it.lower() for it in job["labels"]} <= set(LABELS))


def state_file() -> Path:
    folder = Path(tempfile.gettempdir()) / f"tidemark-github-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        sys.exit(f"{folder} is another user's")
    subject = [os.environ.get("GITHUB_API_URL"), setting("GITHUB_REPOSITORY"), setting("GITHUB_TOKEN"), LABELS]
    return folder / hashlib.sha256(json.dumps(subject).encode()).hexdigest()


def jobs() -> int:
    file, now = state_file(), time.time()
    state: dict[str, Any] = {"next_at": 0, "counted_at": 0, "answers": {}}
    if file.exists():
        state = json.loads(file.read_text())
    if now >= state["next_at"]:
        github = GitHub(state["answers"])
        try:
            state.update(count=count_jobs(github), counted_at=now, answers=github.answers)
        finally:
            state["next_at"] = github.next_count_at(now)
            draft = file.with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps(state))
            draft.replace(file)
    if now > state["counted_at"] + OLDEST_COUNT_SECONDS:
        sys.exit(f"GitHub is next asked in {state['next_at'] - now:.0f} s, to stay within its rate limit")
    return int(state["count"])


def registrations(github: GitHub) -> list[Any]:
    name = setting("TIDEMARK_SERVER_NAME")
    listed = github.every(f"/runners?name={urllib.parse.quote(name)}", "runners")
    return [runner for runner in listed if runner["name"] == name]


def forget(github: GitHub) -> None:
    for runner in registrations(github):
        github.call("DELETE", f"/runners/{runner['id']}")


def register(github: GitHub) -> dict[str, str]:
    values = {}
    for download in github.call("GET", "/runners/downloads"):
        if download["os"] == "linux":
            values[f"{download['architecture']}_url"] = download["download_url"]
            values[f"{download['architecture']}_sha256"] = download["sha256_checksum"]
    # The hook runs again after a crash, and a name can be registered only once.
    forget(github)
    runner = {"name": setting("TIDEMARK_SERVER_NAME"), "runner_group_id": DEFAULT_RUNNER_GROUP, "labels": LABELS}
    return values | {"jit_config": github.call("POST", "/runners/generate-jitconfig", runner)["encoded_jit_config"]}


def main(verbs: list[str]) -> None:
    if verbs == ["jobs"]:
        print(jobs())
    elif verbs == ["busy"]:
        print(sum(runner["busy"] for runner in registrations(GitHub({}))))
    elif verbs == ["register"]:
        print(json.dumps(register(GitHub({}))))
    elif verbs == ["forget"]:
        forget(GitHub({}))
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except OSError as failure:
        sys.exit(str(failure))
