"""The calls of GitHub's REST API that the recipe makes, as its documentation has them, and a runner to download."""

import base64
import hashlib
import io
import json
import re
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "github-token-for-tests"
REPOSITORY = "shop/site"
LIMIT = 5000

# Like the real one, it refuses root and takes one job. It also reports a disk that has had one.
RUN = """#!/bin/sh
[ "$(id -u)" != 0 ] || { echo "Must not run interactively with sudo"; exit 1; }
[ "$1" = --jitconfig ] || exit 1
runner="$(echo "$2" | base64 -d)"
until seconds="$(curl --fail --silent --request POST "$runner/take?used=$(ls | grep -c used)")"; do sleep 0.2; done
touch used
sleep "$seconds"
curl --fail --silent --request POST "$runner/finish"
"""


def runner_archive():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in {"run.sh": RUN, "bin/installdependencies.sh": "#!/bin/sh\n"}.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


class GitHub(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.Lock()
        self.archive = runner_archive()
        self.jobs, self.runners, self.registered = [], {}, 0
        self.remaining, self.resets_at, self.requests = LIMIT, time.time() + 3600, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add_job(self, run, seconds, labels=("Hetzner",)):
        with self.lock:
            self.jobs.append({"run_id": run, "status": "queued", "labels": list(labels), "seconds": seconds})

    def status_of(self, run):
        statuses = {job["status"] for job in self.jobs if job["run_id"] == run}
        return statuses.pop() if len(statuses) == 1 else "in_progress"

    def api(self, method, path, query, body):
        def page(key, items):
            size, number = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
            return 200, {"total_count": len(items), key: items[(number - 1) * size : number * size]}

        if (method, path) == ("GET", "/runs"):
            runs = sorted({job["run_id"] for job in self.jobs})
            return page("workflow_runs", [{"id": it} for it in runs if self.status_of(it) == query["status"]])
        if method == "GET" and (run := re.fullmatch(r"/runs/(\d+)/jobs", path)):
            return page("jobs", [job for job in self.jobs if job["run_id"] == int(run[1])])
        if (method, path) == ("GET", "/runners"):
            return page("runners", [it for it in self.runners.values() if query.get("name", it["name"]) == it["name"]])
        if (method, path) == ("GET", "/runners/downloads"):
            download = {"download_url": f"{self.url}/runner", "sha256_checksum": hashlib.sha256(self.archive).hexdigest()}
            kinds = [("linux", "x64"), ("linux", "arm64"), ("win", "x64")]
            return 200, [download | {"os": system, "architecture": it} for system, it in kinds]
        if (method, path) == ("POST", "/runners/generate-jitconfig"):
            if not (body.get("name") and body.get("labels") and isinstance(body.get("runner_group_id"), int)):
                return 422, {"message": "Invalid request"}
            if any(it["name"] == body["name"] for it in self.runners.values()):
                return 409, {"message": "Already exists"}
            self.registered += 1
            runner = self.runners[self.registered] = body | {"id": self.registered, "busy": False}
            config = base64.b64encode(f"{self.url}/runner/{runner['id']}".encode()).decode()
            return 201, {"runner": runner, "encoded_jit_config": config}
        if method == "DELETE" and (runner := self.runners.get(int(path.removeprefix("/runners/")))):
            if runner["busy"]:
                return 422, {"message": "Runner is still running a job"}
            del self.runners[runner["id"]]
            return 204, None
        return 404, {"message": "Not Found"}

    def serve_a_runner(self, path, query):
        _, _, number, verb = path.split("/")
        runner = self.runners.get(int(number))
        if runner and verb == "finish":
            next(job for job in self.jobs if job.get("runner_id") == runner["id"])["status"] = "completed"
            del self.runners[runner["id"]]
            return 200, None
        for job in self.jobs if runner else []:
            if job["status"] == "queued" and {it.lower() for it in job["labels"]} <= set(runner["labels"]):
                runner["busy"] = True
                job.update(status="in_progress", runner_id=runner["id"], runner_name=runner["name"], used=query["used"])
                return 200, job["seconds"]
        return 404, None


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        github, address = self.server, urlsplit(self.path)
        query, prefix = dict(parse_qsl(address.query)), f"/repos/{REPOSITORY}/actions"
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if address.path == "/runner":
            return self.send(200, github.archive, {})
        with github.lock:
            if address.path.startswith("/runner/"):
                status, value = github.serve_a_runner(address.path, query)
                return self.send(status, json.dumps(value).encode(), {})
            github.requests += 1
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                status, value = 401, {"message": "Bad credentials"}
            elif github.remaining == 0:
                status, value = 403, {"message": "API rate limit exceeded"}
            else:
                status, value = github.api(self.command, address.path.removeprefix(prefix), query, body)
            text = b"" if value is None else json.dumps(value).encode()
            tag = f'W/"{hashlib.sha256(text).hexdigest()}"'
            if status == 200 and self.headers["If-None-Match"] == tag:
                status, text = 304, b""
            else:
                github.remaining = max(github.remaining - 1, 0)
            limits = {"X-RateLimit-Remaining": github.remaining, "X-RateLimit-Reset": int(github.resets_at)}
        self.send(status, text, limits | {"ETag": tag})

    def send(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass
