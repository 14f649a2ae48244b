"""`bulkhead load`."""

import json
import re
import signal
import time

from harness import BULKHEAD, PATIENCE_S, wait_until

PATIENT = ["--timeout", "10m"]


def load(stage, *arguments, **options):
    return json.loads(stage.bulkhead("load", "--json", *arguments, **options).stdout)


def counts(report):
    return {key: value for key, value in report.items() if value and not key.endswith("_ms")}


def test_sends_rate_times_duration(stage, backend):
    report = load(stage, "--rate", 200, "--duration", "0.29s", "--ids", 3, *PATIENT,
                  f"http://{backend.address}/m/{{id}}?again={{id}}#part")
    assert counts(report) == {"sent": 58, "ok": 58, "statuses": {"200": 58}}
    assert len(backend.requests) == 58
    assert set(backend.targets) == {f"/m/{n}?again={n}" for n in (1, 2, 3)}
    assert 0 < report["p50_ms"] <= report["p90_ms"] <= report["p99_ms"] <= report["max_ms"]


def test_count_survives_binary_fractions(stage, backend):
    report = load(stage, "--rate", 1000, "--duration", "1.001s", "--connections", 1, *PATIENT,
                  backend.address)
    assert report["sent"] == 1001


def test_sends_the_method_headers_and_body(stage, backend):
    one = ["--duration", "1ms", *PATIENT, backend.address]
    load(stage, "--body", "é", "--header", "X-One: 1", "--header", "X-Two:a: b", *one)
    load(stage, "--method", "DELETE", *one)
    post, delete = backend.requests
    assert (post.method, post.target, post.body) == ("POST", "/", "é".encode())
    assert (post.headers["X-One"], post.headers["X-Two"]) == ("1", "a: b")
    assert delete.method == "DELETE"
    assert "grpc-timeout" not in post.headers


def test_errors_are_counted_by_kind(stage, backend):
    five = ["--duration", "50ms"]
    assert counts(load(stage, *five, *PATIENT, f"{backend.address}/status-503")) == {
        "sent": 5, "statuses": {"503": 5}}
    assert counts(load(stage, *five, "--timeout", "50ms", f"{backend.address}/hold")) == {
        "sent": 5, "timed_out": 5}
    for action in ["garbage", "status-999"]:
        report = load(stage, *five, *PATIENT, f"{backend.address}/{action}", status=1)
        assert counts(report) == {"sent": 5, "broken": 5}


def test_report_for_people(stage, backend):
    text = stage.bulkhead("load", "--duration", "40ms", *PATIENT, backend.address).stdout
    assert text.startswith("4 requests, 4 ok\n")
    assert re.search(r"status 200 +4 +100\.00%", text)
    assert re.search(r"p50 +p90 +p99 +max\n +all( +\d+\.\d\d){4}\n", text)


def test_nothing_listening_is_a_failure(stage):
    command = stage.bulkhead("load", "--duration", "30ms", *PATIENT, stage.reserve_address(),
                             status=1)
    assert command.stdout.startswith("3 requests, 0 ok\n")
    assert "is anything listening" in command.stderr


def test_requests_go_out_although_none_is_answered(stage, backend):
    command = stage.start(BULKHEAD, "load", "--json", "--duration", "200ms", *PATIENT,
                          f"{backend.address}/hold")
    backend.wait_for_requests(20)
    backend.release()
    assert command.wait() == 0
    assert json.loads(command.stdout)["ok"] == 20


def test_frozen_server_is_charged_for_everyone_it_kept_waiting(stage, proxy, backend):
    service = proxy({"queue": 10_000})
    command = stage.start(BULKHEAD, "load", "--json", "--rate", 100, "--duration", 2 * PATIENCE_S,
                          *PATIENT, service.address)
    backend.wait_for_requests(1)
    service.process.freeze()
    # The length of the freeze is what is being measured.
    time.sleep(1)
    service.process.signal(signal.SIGCONT)
    backend.wait_for_requests(100)
    command.press_ctrl_c()
    assert command.wait() == 0
    report = json.loads(command.stdout)
    assert report["ok"] == report["sent"] >= 100
    assert report["max_ms"] >= 900
    # A closed loop would have had one slow request, which no percentile shows.
    assert report["p99_ms"] >= 500 and report["p90_ms"] >= 100


def test_frozen_generator_times_requests_from_when_they_were_due(stage, backend):
    command = stage.start(BULKHEAD, "load", "--json", "--duration", 2 * PATIENCE_S, *PATIENT,
                          backend.address)
    backend.wait_for_requests(1)
    command.freeze()
    time.sleep(0.5)
    command.signal(signal.SIGCONT)
    backend.wait_for_requests(50)
    command.press_ctrl_c()
    assert command.wait() == 0
    assert json.loads(command.stdout)["max_ms"] >= 400


def test_requests_over_the_connection_limit_are_counted_as_skipped(stage, backend):
    report = load(stage, "--rate", 10_000, "--duration", "1ms", "--connections", 2, "--timeout",
                  "100ms", f"{backend.address}/hold")
    assert counts(report) == {"sent": 10, "timed_out": 2, "skipped": 8}


def test_second_ctrl_c_stops_waiting_for_replies(stage, backend):
    command = stage.start(BULKHEAD, "load", "--json", "--duration", "30ms", *PATIENT,
                          f"{backend.address}/hold")
    backend.wait_for_requests(3)
    command.press_ctrl_c()
    command.wait_for("Ctrl-C again")
    command.press_ctrl_c()
    assert command.wait() == 0
    assert counts(json.loads(command.stdout)) == {"sent": 3, "timed_out": 3}
    wait_until(lambda: all(request.abandoned for request in backend.requests), "the hang-ups")
