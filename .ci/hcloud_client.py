"""Have Hetzner's own client take a server through its life in the simulated cloud.

The cloud must be running its default scenario. Its clock may run fast.
"""

import argparse
import ipaddress
import os
import sys
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeVar
from urllib.parse import urlsplit
from urllib.request import urlopen

from hcloud import APIException, Client
from hcloud.firewalls import FirewallResource
from hcloud.images import Image
from hcloud.load_balancers import BoundLoadBalancer, LoadBalancerTarget
from hcloud.locations import Location
from hcloud.server_types import ServerType
from hcloud.servers import BoundServer, ServerCreatePublicNetwork

NAME = "client-check"
PATIENCE_SECONDS = 240

T = TypeVar("T")


def loopback(endpoint: str) -> str:
    """Refuse any other endpoint, since this script creates and deletes servers."""
    if not ipaddress.ip_address(urlsplit(endpoint).hostname or "").is_loopback:
        raise ValueError(endpoint)
    return endpoint.rstrip("/")


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what}: wanted {wanted!r}, found {found!r}")
    print(f"ok  {what}")


def expect_error(code: str, call: Callable[[], object]) -> None:
    try:
        call()
    except APIException as error:
        expect(f"refused with {code}", error.code, code)
    else:
        sys.exit(f"wanted {code}, but the call succeeded")


def present(value: T | None, what: str) -> T:
    if value is None:
        sys.exit(f"{what} is missing")
    return value


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for: {what}")
        time.sleep(0.5)
    print(f"ok  {what}")


def health(balancer: BoundLoadBalancer, server: BoundServer) -> list[str | None]:
    balancer.reload()
    return [
        check.status
        for target in balancer.targets or []
        if target.server is not None and target.server.id == server.id
        for check in target.health_status or []
    ]


def create(client: Client) -> BoundServer:
    created = client.servers.create(
        name=NAME,
        server_type=ServerType(name="cx23"),
        image=present(
            client.images.get_by_name_and_architecture("debian-13", "x86"), "image"
        ),
        location=Location(name="fsn1"),
        ssh_keys=[present(client.ssh_keys.get_by_name("deploy"), "SSH key")],
        networks=[present(client.networks.get_by_name("backend"), "network")],
        firewalls=[present(client.firewalls.get_by_name("web"), "firewall")],
        placement_group=present(
            client.placement_groups.get_by_name("web"), "placement group"
        ),
        labels={"made-by": NAME},
    )
    expect("no root password with a key", created.root_password, None)
    actions = [created.action, *created.next_actions]
    commands = [action.command for action in actions]
    expect("actions", commands, ["create_server", "start_server", "attach_to_network"])
    for action in actions:
        action.wait_until_finished()
    created.server.reload()
    expect("status", created.server.status, "running")
    expect("private networks", len(created.server.private_net or []), 1)
    return created.server


def change_firewall(client: Client, server: BoundServer) -> None:
    firewall = present(client.firewalls.get_by_name("web"), "firewall")
    resources = [FirewallResource(type="server", server=server)]
    for change, count in [
        (firewall.remove_from_resources, 0),
        (firewall.apply_to_resources, 1),
    ]:
        for action in change(resources):
            action.wait_until_finished()
        server.reload()
        public = present(server.public_net, "public interface")
        expect("firewalls", len(public.firewalls or []), count)


def rebuild(client: Client, server: BoundServer) -> None:
    expect("new name", server.update(name=f"{NAME}-again").name, f"{NAME}-again")
    answer = server.rebuild(Image(name="ubuntu-24.04"), user_data="#cloud-config\n")
    answer.action.wait_until_finished()
    server_id = present(server.id, "id")
    wait_until("running", lambda: client.servers.get_by_id(server_id).status == "running")
    server.reload()
    expect("new image", present(server.image, "image").name, "ubuntu-24.04")


def snapshot(client: Client, server: BoundServer) -> None:
    made = server.create_image(NAME, type="snapshot", labels={"made-by": NAME})
    expect("a new snapshot", made.image.status, "creating")
    made.action.wait_until_finished()
    found = client.images.get_all(label_selector=f"made-by={NAME}")
    expect("snapshots", [image.status for image in found], ["available"])


def use_an_address(client: Client, endpoint: str) -> None:
    control = endpoint.removesuffix("/v1") + "/sim/primary-ips?pool=egress"
    urlopen(control, data=b"").close()
    (address,) = client.primary_ips.get_all(label_selector="pool=egress")
    expect("a free address", address.assignee_id, None)
    server = client.servers.create(
        NAME,
        ServerType(name="cx23"),
        Image(name="debian-13"),
        location=Location(name="fsn1"),
        public_net=ServerCreatePublicNetwork(ipv4=address),
    ).server
    public = present(server.public_net, "public interface")
    expect("its address", present(public.ipv4, "address").ip, address.ip)
    (address,) = client.primary_ips.get_all(label_selector="pool=egress")
    expect("an address in use", address.assignee_id, server.id)


def read_metrics(
    server: BoundServer, balancer: BoundLoadBalancer, end: datetime
) -> None:
    start = end - timedelta(minutes=10)
    series = server.get_metrics(
        ["cpu", "network"], start, end, step=60
    ).metrics.time_series
    expect("server series", len(series), 5)
    expect("CPU points", len(series["cpu"]["values"]), 11)
    expect("CPU of two cores at 40%", float(series["cpu"]["values"][0][1]), 80)
    series = balancer.get_metrics(
        "requests_per_second", start, end, step=60
    ).metrics.time_series
    expect(
        "requests a second", float(series["requests_per_second"]["values"][0][1]), 400
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "endpoint", type=loopback, help="such as http://127.0.0.1:4000/v1"
    )
    endpoint = parser.parse_args().endpoint
    os.environ["no_proxy"] = "*"
    client = Client(
        token="simulated",
        api_endpoint=endpoint,
        api_endpoint_hetzner=endpoint,
        poll_interval=0.5,
        poll_max_retries=2 * PATIENCE_SECONDS,
        timeout=10,
    )

    own = client.servers.get_all(label_selector="role=web")
    expect("own servers", [server.name for server in own], ["web-1", "web-2"])
    expect("server types", len(client.server_types.get_all()), 9)
    expect("locations", len(client.locations.get_all()), 4)
    balancer = present(client.load_balancers.get_by_name("web-lb"), "load balancer")
    expect("own server's health", health(balancer, own[0]), ["healthy"])

    server = create(client)
    expect_error(
        "uniqueness_error",
        lambda: client.servers.create(
            NAME, ServerType(name="cx23"), Image(name="debian-13")
        ),
    )
    expect("new labels", server.update(labels={"a": "b"}).labels, {"a": "b"})

    change_firewall(client, server)
    snapshot(client, server)

    target = LoadBalancerTarget(type="server", server=server, use_private_ip=True)
    balancer.add_target(target).wait_until_finished()
    expect_error("target_already_defined", lambda: balancer.add_target(target))
    wait_until("healthy target", lambda: health(balancer, server) == ["healthy"])
    read_metrics(own[0], balancer, present(server.created, "creation time"))
    balancer.remove_target(target).wait_until_finished()
    expect("detached", health(balancer, server), [])

    server_id = present(server.id, "id")
    server.shutdown().wait_until_finished()
    wait_until("off", lambda: client.servers.get_by_id(server_id).status == "off")
    rebuild(client, server)
    server.delete().wait_until_finished()
    expect_error("not_found", lambda: client.servers.get_by_id(server_id))
    use_an_address(client, endpoint)


if __name__ == "__main__":
    main()
