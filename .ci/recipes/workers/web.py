"""A web server on its simulated server's address. /slow takes a second, and SIGTERM cuts every request off."""

import asyncio
import os
import signal

ANSWER = b"HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\nok\n"


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, request):
        if request.startswith(b"GET /slow"):
            asyncio.get_running_loop().call_later(1, self.transport.write, ANSWER)
        else:
            self.transport.write(ANSWER)


async def main():
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    server = await asyncio.get_running_loop().create_server(Connection, os.environ["SERVER_ADDRESS"], 8080)
    await server.serve_forever()


asyncio.run(main())
