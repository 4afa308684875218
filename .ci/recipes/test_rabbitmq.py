"""The recipe rabbitmq, on a real broker."""

import json
import subprocess
from pathlib import Path

from conftest import free_port

JOBS = ["/usr/bin/python3", "-B", str(Path(__file__).parent / "workers/rabbit_jobs.py")]
PASSWORD = 'pass"word\\for tests'


def start_broker(estate):
    amqp, management, mapper, nodes = (str(free_port()) for _ in range(4))
    folder = estate.folder
    users = {"tidemark": (PASSWORD, "monitoring"), "guest": ("guest", "")}
    rights = {"vhost": "/", "configure": ".*", "read": ".*", "write": ".*"}
    definitions = {
        "vhosts": [{"name": "/"}],
        "users": [{"name": name, "password": password, "tags": tags} for name, (password, tags) in users.items()],
        "permissions": [rights | {"user": name} for name in users],
    }
    (folder / "definitions.json").write_text(json.dumps(definitions))
    (folder / "plugins").write_text("[rabbitmq_management].")
    (folder / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = 127.0.0.1:{amqp}\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {management}\n"
        f"distribution.listener.interface = 127.0.0.1\nload_definitions = {folder}/definitions.json\n"
        "collect_statistics_interval = 500\n"
    )
    variables = estate.variables | {
        "HOME": str(folder),
        "ERL_EPMD_PORT": mapper,
        "RABBITMQ_DIST_PORT": nodes,
        "RABBITMQ_NODENAME": "recipe@localhost",
        "RABBITMQ_CONFIG_FILE": f"{folder}/rabbitmq.conf",
        "RABBITMQ_ENABLED_PLUGINS_FILE": f"{folder}/plugins",
        "RABBITMQ_MNESIA_BASE": f"{folder}/broker",
        "RABBITMQ_LOG_BASE": f"{folder}/broker",
    }
    estate.start("epmd", "-address", "127.0.0.1", "-port", mapper)
    estate.start("/usr/lib/rabbitmq/bin/rabbitmq-server", env=variables, stdout=subprocess.DEVNULL)
    estate.until("the broker", lambda: subprocess.run([*JOBS, amqp, "enqueue"], capture_output=True, check=False).returncode == 0)
    return amqp, management


def test_the_group_follows_the_queue_and_no_job_is_done_twice(estate):
    amqp, management = start_broker(estate)
    estate.open("rabbitmq", speed=60)
    estate.edit(lambda text: text.replace(":15672", f":{management}"))
    (estate.folder / "rabbitmq-password").write_text(f"{PASSWORD}\n")
    check = {"args": ["tidemark", "check"], "cwd": estate.folder, "env": estate.variables, "capture_output": True}
    estate.until("the queue's first figures", lambda: subprocess.run(**check, check=False).returncode == 0)
    done = estate.folder / "done"
    done.touch()
    estate.go_live([*JOBS, amqp, "work", str(done)])

    jobs = {"long": 70} | {f"job-{it}": 2 for it in range(45)}
    subprocess.run([*JOBS, amqp, "enqueue", *(f"{name}={estate.seconds(it)}" for name, it in jobs.items())], check=True)
    estate.until("the jobs", lambda: jobs.keys() <= set(done.read_text().split()))
    estate.until_empty()

    assert sorted(done.read_text().split()) == sorted(jobs)
    # A sixth would have been bought for the long job, had its server been stopped.
    assert len(estate.rig.booted) == 5
    assert "for tests" not in estate.tidemark("events", "--output", "json")
