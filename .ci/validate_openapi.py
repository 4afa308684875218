"""Check the simulated cloud's answers against Hetzner's OpenAPI description.

The cloud must be running its default scenario. Its clock may run fast.
"""

import argparse
import ipaddress
import json
import re
import sys
import time
from datetime import datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from jsonschema import Draft202012Validator

# Hetzner has changed these since some copies of the description were made.
REMOVED_FIELDS = {"deprecated"}
ADDED_HEALTH_FIELDS = {"detail", "http_status_code"}

CATALOGUE = (
    "images",
    "server_types",
    "locations",
    "networks",
    "firewalls",
    "ssh_keys",
    "placement_groups",
)


def loopback(endpoint: str) -> str:
    """Refuse any other endpoint, since this script creates and deletes servers."""
    if not ipaddress.ip_address(urlsplit(endpoint).hostname or "").is_loopback:
        raise ValueError(endpoint)
    return endpoint.rstrip("/")


def allow_changes(node: Any) -> None:
    if isinstance(node, dict):
        if isinstance(node.get("required"), list):
            node["required"] = [
                name for name in node["required"] if name not in REMOVED_FIELDS
            ]
        if {"listen_port", "status"} <= set(node.get("properties", ())):
            for name in ADDED_HEALTH_FIELDS:
                node["properties"].setdefault(name, {})
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            allow_changes(child)


class Api:
    """Calls the cloud, and notes every answer that the description does not allow."""

    def __init__(self, description: Any, endpoint: str) -> None:
        self.description = description
        self.endpoint = urlsplit(endpoint)
        self.problems: list[str] = []
        self.checked = 0

    def call(
        self,
        method: str,
        path: str,
        status: int = 200,
        body: object = None,
        token: str = "any",
    ) -> Any:
        connection = HTTPConnection(self.endpoint.netloc, timeout=10)
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
        }
        payload = None if body is None else json.dumps(body)
        connection.request(method, self.endpoint.path + path, payload, headers)
        response = connection.getresponse()
        answer = json.load(response)
        connection.close()
        if response.status != status:
            sys.exit(
                f"{method} {path}: wanted {status}, got {response.status} {answer}"
            )
        for error in Draft202012Validator(
            self.schema(method, path, status)
        ).iter_errors(answer):
            self.problems.append(
                f"{method} {path}: {error.json_path}: {error.message[:300]}"
            )
        self.checked += 1
        return answer

    def schema(self, method: str, path: str, status: int) -> Any:
        template = re.sub(r"/\d+", "/{id}", urlsplit(path).path)
        responses = self.description["paths"][template][method.lower()]["responses"]
        response = responses.get(str(status)) or responses[f"{status // 100}XX"]
        schema = response["content"]["application/json"]["schema"]
        return {**schema, "components": self.description.get("components", {})}


def read_catalogue(api: Api) -> dict[str, int]:
    """Return the first id of each collection."""
    ids = {}
    for name in (*CATALOGUE, "servers", "load_balancers"):
        ids[name] = api.call("GET", f"/{name}")[name][0]["id"]
        api.call("GET", f"/{name}?name=nothing")
        api.call("GET", f"/{name}/{ids[name]}")
        api.call("GET", f"/{name}/999999", 404)
    api.call("GET", "/pricing")
    api.call("GET", "/servers?per_page=1&page=2&sort=id:desc")
    api.call("GET", "/servers?label_selector=role%3D", 422)
    api.call("GET", "/servers", 401, token="")
    return ids


def create(api: Api, ids: dict[str, int]) -> Any:
    order = {
        "name": "schema-check",
        "server_type": "cx23",
        "image": "debian-13",
        "labels": {"made-by": "schema-check"},
        "networks": [ids["networks"]],
        "firewalls": [{"firewall": ids["firewalls"]}],
        "placement_group": ids["placement_groups"],
    }
    created = api.call("POST", "/servers", 201, order)
    api.call("POST", "/servers", 409, order)
    api.call("POST", "/servers", 422, order | {"name": "not_a_hostname"})
    api.call("POST", "/servers", 404, order | {"name": "other", "location": "nowhere"})
    action = created["action"]["id"]
    api.call("GET", f"/actions/{action}")
    api.call("GET", f"/servers/actions/{action}")
    api.call("GET", f"/actions?id={action}&id={created['next_actions'][0]['id']}")
    api.call("GET", "/actions", 410)
    return created["server"]


def change_targets(api: Api, balancer: str, server_id: int) -> None:
    for target in (
        {"type": "server", "server": {"id": server_id}},
        {
            "type": "label_selector",
            "label_selector": {"selector": "made-by=schema-check"},
        },
    ):
        action = api.call("POST", f"{balancer}/actions/add_target", 201, target)[
            "action"
        ]
        api.call("POST", f"{balancer}/actions/add_target", 422, target)
        api.call("GET", balancer)
        # On a fast clock this is long enough for a health check and for the action to end.
        time.sleep(0.2)
        api.call("GET", balancer)
        api.call("GET", f"/load_balancers/actions/{action['id']}")
        api.call("POST", f"{balancer}/actions/remove_target", 201, target)
        api.call("POST", f"{balancer}/actions/remove_target", 422, target)


def read_metrics(api: Api, source: str, types: str, end: datetime) -> None:
    start = end - timedelta(minutes=10)
    query = urlencode(
        {"type": types, "start": start.isoformat(), "end": end.isoformat()}
    )
    series = api.call("GET", f"{source}/metrics?{query}&step=60")["metrics"][
        "time_series"
    ]
    if not series or not all(entry["values"] for entry in series.values()):
        api.problems.append(f"{source} has no points to check")
    api.call("GET", f"{source}/metrics?type={types}&start=yesterday&end=today", 422)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "description", type=Path, help="Hetzner's OpenAPI description, as JSON"
    )
    parser.add_argument(
        "endpoint", type=loopback, help="such as http://127.0.0.1:4000/v1"
    )
    arguments = parser.parse_args()
    description = json.loads(arguments.description.read_text(encoding="utf-8"))
    allow_changes(description)
    api = Api(description, arguments.endpoint)

    ids = read_catalogue(api)
    server = create(api, ids)
    path = f"/servers/{server['id']}"
    balancer = f"/load_balancers/{ids['load_balancers']}"
    change_targets(api, balancer, server["id"])
    now = datetime.fromisoformat(server["created"])
    read_metrics(api, f"/servers/{ids['servers']}", "cpu,disk,network", now)
    types = "open_connections,connections_per_second,requests_per_second,bandwidth"
    read_metrics(api, balancer, types, now)
    api.call("PUT", path, 200, {"name": "schema-check-renamed", "labels": {}})
    api.call("PUT", path, 422, {"labels": {"at": "12:00"}})
    for verb in ("shutdown", "poweron", "poweroff"):
        api.call("POST", f"{path}/actions/{verb}", 201)
    api.call("GET", f"{path}/actions")
    api.call("DELETE", path)
    api.call("DELETE", path, 404)

    if api.problems:
        sys.exit("\n".join(api.problems))
    print(f"{api.checked} answers match the description")


if __name__ == "__main__":
    main()
