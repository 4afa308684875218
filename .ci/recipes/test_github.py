"""The recipe github-actions, against a mock of GitHub. Each server runs its real user data."""

import subprocess
import time

import pytest
from mock_github import REPOSITORY, TOKEN, GitHub


@pytest.fixture
def github(estate):
    github = GitHub()
    estate.variables |= {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY, "GITHUB_TOKEN": TOKEN}
    estate.open("github-actions", speed=30)
    yield github
    github.shutdown()


def test_each_job_gets_a_clean_disk_and_no_registration_is_left(estate, github):
    estate.go_live(None)
    github.add_job(99, 1, labels=["ubuntu-latest"])
    ours = []
    for run in range(5):
        for _ in range(3):
            github.add_job(run, estate.seconds(2))
        ours = github.jobs[1:]
        if run >= 2:
            # Each kill comes at another moment of the rebuilds that these jobs cause.
            time.sleep(estate.seconds((run - 1) * 0.25))
            estate.daemon.kill()
            estate.daemon.wait()
            estate.start_daemon()
        estate.until("the jobs", lambda ours=ours: all(job["status"] == "completed" for job in ours))
        estate.until("them to be off", lambda: any(it["status"] == "off" for it in estate.rig.servers()))
    estate.until_empty()
    estate.until("the last after_delete", lambda: not github.runners, seconds=30)

    assert len({job["runner_name"] for job in ours}) == 15 and {job["used"] for job in ours} == {"0"}
    assert len(set(estate.rig.booted)) == len(estate.rig.booted)
    assert len(estate.record()["servers"]) <= 9
    assert github.jobs[0]["status"] == "queued"
    log = estate.tidemark("events", "--output", "json")
    assert TOKEN not in log and "root-password" not in log + (estate.folder / "errors").read_text()
    estate.tidemark("replay", "--verify")


def test_counting_keeps_within_the_rate_limit(estate, github):
    def count():
        ran = subprocess.run(["./github.py", "jobs"], cwd=estate.folder, env=estate.variables, capture_output=True, check=False)
        return int(ran.stdout)

    for job in range(130):
        github.add_job(job // 120, 1)
    assert count() == 130
    remaining, requests = github.remaining, github.requests
    estate.until("another count", lambda: count() == 130 and github.requests > requests)
    assert github.remaining == remaining

    github.remaining = 1001
    github.add_job(2, 1)
    estate.until("the new job", lambda: count() == 131)
    requests = github.requests
    time.sleep(1.5)
    assert count() == 131 and github.requests == requests
