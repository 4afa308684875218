"""The recipes rq and sidekiq, on a real Redis with real workers."""

import subprocess
from pathlib import Path

import pytest
from conftest import free_port

PROGRAMS = {
    "rq": {
        "worker": ["sh", "-c", 'exec /usr/bin/rq worker --quiet --path workers --url "$REDIS_URL"'],
        "enqueue": ["/usr/bin/python3", "-B", "workers/rq_jobs.py"],
    },
    "sidekiq": {
        "worker": ["sidekiq", "--require", "./workers/sidekiq_jobs.rb", "--concurrency", "2"],
        "enqueue": ["ruby", "-r", "./workers/sidekiq_jobs.rb", "-e", "enqueue(ARGV)"],
    },
}


@pytest.mark.parametrize("recipe", PROGRAMS)
def test_the_group_follows_the_queue_and_every_job_finishes(estate, recipe):
    port = free_port()
    url = estate.variables["REDIS_URL"] = f"redis://127.0.0.1:{port}"
    estate.start("redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", stdout=subprocess.DEVNULL)

    def redis(*command):
        return subprocess.run(["redis-cli", "-u", url, *command], capture_output=True, check=False, text=True).stdout.split()

    def enqueue(jobs):
        words = [f"{name}={estate.seconds(minutes)}" for name, minutes in jobs.items()]
        command = [*PROGRAMS[recipe]["enqueue"], *words]
        subprocess.run(command, cwd=Path(__file__).parent, env=estate.variables, check=True)

    estate.until("Redis", lambda: redis("ping") == ["PONG"])
    estate.open(recipe, speed=60)
    estate.go_live(PROGRAMS[recipe]["worker"], REDIS_URL=url, PYTHONDONTWRITEBYTECODE="1")
    assert estate.rig.servers() == []

    waves = [{"long": 70} | {f"first-{it}": 1 for it in range(120)}, {f"second-{it}": 1 for it in range(120)}]
    for wave in waves:
        estate.rig.most_at_once = 0
        enqueue(wave)
        estate.until("the jobs", lambda wave=wave: wave.keys() <= set(redis("lrange", "done", "0", "-1")))
        estate.until_empty()
        assert estate.rig.most_at_once == 10

    names = sorted(waves[0] | waves[1])
    assert sorted(redis("lrange", "begun", "0", "-1")) == sorted(redis("lrange", "done", "0", "-1")) == names
    assert len(estate.rig.booted) == 20
    estate.tidemark("replay", "--verify")
