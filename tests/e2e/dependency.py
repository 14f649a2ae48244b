"""An HTTP server that stands in for a dependency, and does what the last segment of a path says:

    hold        answers once the test releases it, unless the caller leaves first
    status-N    answers with that status
    garbage     sends something that is not HTTP
    close       closes the connection without a word

Anything else gets 200, with the dependency's name as the body.
"""

import dataclasses
import http.client
import http.server
import select
import threading

from harness import wait_until


@dataclasses.dataclass
class Request:
    method: str
    target: str
    headers: http.client.HTTPMessage
    body: bytes
    abandoned: bool = False


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.requestline.split()[1], self.headers, body)
        self.server.requests.append(request)
        action = request.target.partition("?")[0].rpartition("/")[2]
        while action == "hold" and not request.abandoned and not self.server.released.wait(0.01):
            request.abandoned = bool(select.select([self.connection], [], [], 0)[0])
        if action == "garbage":
            self.wfile.write(b"SSH-2.0-Server\r\n\r\n")
        if request.abandoned or action in ("garbage", "close"):
            self.close_connection = True
        else:
            self.answer(int(action[7:]) if action.startswith("status-") else 200)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = serve

    def answer(self, status):
        body = self.server.name.encode()
        self.send_response(status)
        self.send_header("Set-Cookie", "a=1")
        self.send_header("Set-Cookie", "b=2")
        self.send_header("Keep-Alive", "timeout=5")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Dependency(http.server.ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, name, handler=Handler, port=0):
        super().__init__(("127.0.0.1", port), handler)
        self.name = name
        self.address = "%s:%d" % self.server_address
        self.requests = []
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    @property
    def targets(self):
        return [request.target for request in self.requests]

    def wait_for_requests(self, count):
        wait_until(lambda: len(self.requests) >= count, f"{count} requests to {self.name}")

    def release(self):
        self.released.set()

    def close(self):
        self.release()
        self.shutdown()
        self.server_close()
