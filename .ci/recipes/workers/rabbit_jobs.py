"""Usage: rabbit_jobs.py PORT work FILE, or rabbit_jobs.py PORT enqueue [NAME=SECONDS...]"""

import os
import socket
import sys
import time

import pika


class FromTheServer(socket.socket):
    def connect(self, address):
        self.bind((os.environ.get("SERVER_ADDRESS", "127.0.0.1"), 0))
        super().connect(address)


socket.socket = FromTheServer
port, verb, *words = sys.argv[1:]
channel = pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", int(port), heartbeat=0)).channel()
channel.queue_declare("jobs")
if verb == "enqueue":
    channel.confirm_delivery()
    for word in words:
        channel.basic_publish("", "jobs", word)
else:
    channel.basic_qos(prefetch_count=1)
    for delivery, _, body in channel.consume("jobs"):
        name, seconds = body.decode().split("=")
        time.sleep(float(seconds))
        with open(words[0], "a") as done:
            print(name, file=done)
        channel.basic_ack(delivery.delivery_tag)
