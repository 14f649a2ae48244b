"""https:// dependencies, against a mock with certificates that are made for each run."""

import random
import socket
import ssl
import subprocess
import threading

import pytest

from dependency import Dependency, Handler
from harness import BUILD, pool, wait_until

WITH_HTTPS = "tls_absent.c" not in (BUILD / "compile_commands.json").read_text()
needs_https = pytest.mark.skipif(not WITH_HTTPS, reason="built without libcurl")
LARGE = random.Random(1).randbytes(12_000_001)


class SecureHandler(Handler):
    """Adds `echo`, which returns the body, `drip`, whose reply never ends, `unsized`, whose reply
    ends with the connection, and `deaf`, which reads no body."""

    def do_PUT(self):
        if not self.path.endswith("/deaf"):
            return self.serve()
        self.server.requests.append(None)
        self.server.released.wait()
        self.close_connection = True

    def answer(self, status):
        if self.path.endswith("/echo"):
            body = self.server.requests[-1].body
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
        elif self.path.endswith("/drip"):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
            while not self.server.released.wait(0.01):
                self.wfile.write(b".")
            self.close_connection = True
        elif self.path.endswith("/unsized"):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nall of it")
            self.close_connection = True
            self.connection.unwrap()
        else:
            super().answer(status)


class SecureDependency(Dependency):
    def __init__(self, certificate, port=0):
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        self.context.set_alpn_protocols(["h2", "http/1.1"])
        self.connections, self.protocols = [], []
        self.shaking_hands = threading.Event()
        self.shaking_hands.set()
        super().__init__("secure", SecureHandler, port)

    def finish_request(self, request, client_address):
        self.connections.append(request)
        self.shaking_hands.wait()
        try:
            with self.context.wrap_socket(request.dup(), server_side=True) as secured:
                self.protocols.append(secured.selected_alpn_protocol())
                super().finish_request(secured, client_address)
        except OSError:
            pass

    def cut_connections(self):
        """As the end of a process does, with no word of TLS."""
        for connection in self.connections:
            try:
                connection.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass

    def close(self):
        self.shutdown()
        self.socket.close()
        self.cut_connections()
        self.shaking_hands.set()
        super().close()


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")

    def make(name, *options):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj", f"/CN={name}",
                        "-keyout", f"{name}.key", "-out", f"{name}.pem", *options],
                       cwd=folder, check=True, capture_output=True)
    make("ca")
    make("other-ca")
    for name, host in ("address", "IP:127.0.0.1"), ("name", "DNS:localhost"):
        make(name, "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName={host}",
             "-addext", "basicConstraints=CA:FALSE")
    return folder


@pytest.fixture
def start_server(stage, certificates):
    servers = []

    def start(certificate="address", port=0):
        servers.append(SecureDependency(certificates / f"{certificate}.pem", port))
        return servers[-1]
    yield start
    for server in servers:
        server.close()


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def serve(stage, certificates):
    """Starts a service with one worker, so that a worker that is not freed shows."""
    def start(server, host="127.0.0.1", ca="ca", env=None, model="bulkhead", **limits):
        url = f"https://user:hunter2@{host}:{server.server_port}/base"
        trust = {"ca_file": str(certificates / f"{ca}.pem")} if ca else {}
        return stage.serve(pools={"p": pool("", url=url, **{"threads": 1, **trust, **limits})},
                           routes={"/": "p"}, env=env, model=model)
    return start


@needs_https
def test_a_request_is_forwarded(server, serve, model):
    trace = "0af7651916cd43dd8448eb211c80319c"
    service = serve(server, model=model)
    reply = service.fetch("/a?b=c", "POST", b"body",
                          {"X-Own": "1", "traceparent": f"00-{trace}-b7ad6b7169203331-01"})
    assert (reply.status, reply.body) == (200, b"secure")
    assert reply.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    [request] = server.requests
    assert (request.method, request.target, request.body) == ("POST", "/base/a?b=c", b"body")
    assert request.headers["Host"] == server.address
    assert request.headers["X-Forwarded-Host"] == service.address
    assert request.headers["Authorization"] == "Basic dXNlcjpodW50ZXIy"
    assert request.headers["X-Own"] == "1"
    assert trace in request.headers["traceparent"]
    assert server.protocols == ["http/1.1"]
    assert "grpc-timeout" in request.headers


@needs_https
def test_one_connection_carries_every_kind_of_reply(server, serve):
    service = serve(server)
    assert service.fetch("/", "HEAD").headers["Content-Length"] == "6"
    assert service.fetch("/status-500").status == 500
    assert service.fetch("/").body == b"secure"
    assert len(server.connections) == 1
    service.wait_for_pool("p", ok=2, failed=1)


@needs_https
def test_bodies_of_any_size_go_both_ways(server, serve):
    service = serve(server)
    for size in 1, 4000, 16384, 16385, 65537, len(LARGE):
        intact = service.fetch("/echo", "POST", LARGE[:size]).body == LARGE[:size]
        assert intact, size
    assert len(server.connections) == 1


@needs_https
def test_a_reply_past_the_limit_fails(server, serve):
    service = serve(server, max_reply_bytes=100)
    assert service.fetch("/echo", "POST", LARGE[:101]).status == 502
    assert service.fetch("/echo", "POST", LARGE[:100]).status == 200


@needs_https
def test_a_name_is_verified_and_proxies_are_ignored(stage, start_server, serve):
    proxy = f"http://{stage.reserve_address()}"
    service = serve(start_server("name"), "localhost",
                    env={"https_proxy": proxy, "ALL_PROXY": proxy})
    assert service.fetch("/").status == 200


@needs_https
@pytest.mark.parametrize("certificate, host, ca, cause", [
    ("address", "127.0.0.1", None, "issuer"),
    ("address", "127.0.0.1", "other-ca", "issuer"),
    ("address", "127.0.0.1", "absent", "absent.pem"),
    ("address", "localhost", "ca", "host ?name"),
    ("name", "127.0.0.1", "ca", "subject name"),
])
def test_an_unverified_server_is_sent_nothing(start_server, serve, certificate, host, ca, cause):
    server = start_server(certificate)
    service = serve(server, host, ca)
    replies = [service.fetch("/") for _ in range(3)]
    server.close()
    unreachable = service.fetch("/")
    assert [(reply.status, reply.body) for reply in replies] == [(502, unreachable.body)] * 3
    assert not server.requests
    service.process.wait_for(f"no TLS connection to {host}.*{cause}")
    assert service.process.output.count("no TLS connection") < len(replies)
    assert "hunter2" not in service.process.output


@needs_https
@pytest.mark.parametrize("ending", ["deadline", "hang-up"])
@pytest.mark.parametrize("fault", ["handshake", "hold", "drip"])
def test_a_stalled_server_holds_no_worker(server, serve, fault, ending):
    service = serve(server)
    if fault == "handshake":
        server.shaking_hands.clear()
    if ending == "deadline":
        assert service.fetch(f"/{fault}", headers={"grpc-timeout": "1S"}).status == 504
    else:
        exchange = service.send(f"/{fault}")
        wait_until(lambda: server.connections if fault == "handshake" else server.requests,
                   "the call to reach the fault")
        exchange.hang_up()
        service.wait_for_pool("p", cancelled=1)
    service.wait_for_pool("p", busy=0, overdue=0)
    server.shaking_hands.set()
    assert service.fetch("/").body == b"secure"


@needs_https
def test_service_resumes_after_the_server_dies(stage, start_server, serve):
    server = start_server(port=int(stage.reserve_address().split(":")[1]))
    service = serve(server)
    exchange = service.send("/hold", "POST", b"x")
    server.wait_for_requests(1)
    server.close()
    assert exchange.reply().status == 502
    assert service.fetch("/").status == 502
    service.wait_for_pool("p", busy=0, failed=2)
    start_server(port=server.server_port)
    assert service.fetch("/").status == 200


@needs_https
@pytest.mark.parametrize("method, times", [("GET", 2), ("POST", 1)])
def test_only_a_harmless_request_is_resent_on_a_stale_connection(server, serve, method, times):
    service = serve(server)
    assert service.fetch("/").status == 200
    assert service.fetch("/close", method).status == 502
    assert server.targets == ["/base/"] + ["/base/close"] * times


@needs_https
def test_a_connection_that_ended_while_idle_is_not_used(server, serve):
    service = serve(server)
    assert service.fetch("/").status == 200
    server.cut_connections()
    assert service.fetch("/", "POST", b"x").status == 200
    assert (len(server.requests), len(server.connections)) == (2, 2)


@needs_https
def test_a_reply_may_end_with_the_connection(server, serve):
    assert serve(server).fetch("/unsized").body == b"all of it"


@needs_https
def test_an_upload_that_is_not_read_can_be_cancelled_or_cut(server, serve):
    service = serve(server)
    exchange = service.send("/deaf", "PUT", LARGE)
    server.wait_for_requests(1)
    exchange.hang_up()
    service.wait_for_pool("p", cancelled=1, busy=0)
    exchange = service.send("/deaf", "PUT", LARGE)
    server.wait_for_requests(2)
    server.release()
    assert exchange.reply().status == 502
    assert service.fetch("/").status == 200


@needs_https
def test_each_worker_has_its_own_connection(server, serve):
    service = serve(server, threads=4)
    exchanges = [service.send("/hold") for _ in range(8)]
    server.wait_for_requests(4)
    server.release()
    assert [exchange.reply().status for exchange in exchanges] == [200] * 8
    assert len(server.connections) == 4


@pytest.mark.skipif(WITH_HTTPS, reason="built with libcurl")
def test_a_build_without_libcurl_says_so(stage):
    config = stage.config(pools={"p": {"url": "https://127.0.0.1:1"}})
    assert "needs libcurl" in stage.bulkhead("check", config, status=1).output
