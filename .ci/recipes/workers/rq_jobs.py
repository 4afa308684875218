"""An application's job. As a program, it enqueues one for each NAME=SECONDS."""

import os
import sys
import time

from redis import Redis
from rq import Queue

redis = Redis.from_url(os.environ["REDIS_URL"])


def work(name, seconds):
    redis.rpush("begun", name)
    time.sleep(seconds)
    redis.rpush("done", name)


if __name__ == "__main__":
    for word in sys.argv[1:]:
        name, seconds = word.split("=")
        Queue(connection=redis).enqueue("rq_jobs.work", name, float(seconds), job_timeout=3600)
