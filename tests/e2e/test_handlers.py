"""A service with handlers of its own behaves the same under every model."""

import signal

from harness import FIXTURE, fetch, wait_until


def test_handler_reads_its_parameters(handlers, model):
    service = handlers(model=model)
    assert service.fetch("/echo/a%2Fb/caf%C3%A9+?x=1&q=1+%2B+1&q=again").json == {
        "first": "a/b", "second": "café+", "q": "1 + 1", "user": "fixture"}
    assert service.fetch("/echo/a/b").json["q"] is None


def test_request_outlives_the_data_of_its_steps(handlers, model):
    service = handlers(model=model)
    assert service.fetch("/tidy/up").status == 204
    service.process.wait_for("fixture: tidied up")


def test_head_and_other_methods(handlers, model):
    service = handlers(model=model)
    body = service.fetch("/echo/a/b").body
    assert service.fetch("/echo/a/b", "HEAD").headers["Content-Length"] == str(len(body))
    refusal = service.fetch("/echo/a/b", "POST")
    assert refusal.problem == (405, "wrong_method", None)
    assert refusal.headers["Allow"] == "GET, HEAD"


def test_handler_without_a_valid_reply_is_500(handlers, model):
    service = handlers(model=model)
    for kind in ["no-value", "other-value", "request", "bad-header", "failure"]:
        assert service.fetch(f"/invalid/{kind}").problem == (500, "failed", None), kind
    assert service.fetch("/echo/a/b").status == 200


def test_handler_that_never_answers_is_504(handlers, model):
    service = handlers(model=model, http={"request_timeout_ms": 100})
    # A starved machine may not find the request a thread within its 100 ms.
    reply = wait_until(lambda: (r := service.fetch("/never")).status != 503 and r, "it to start")
    assert reply.problem[:2] == (504, "timed_out")
    wait_until(lambda: not any(pool["busy"] for pool in service.stats()["pools"].values()),
               "every thread to be free")


def test_detached_work_outlives_its_request_and_is_drained(handlers, model):
    service = handlers(model=model)
    assert service.fetch("/detach").status == 202
    service.process.wait_for("fixture: held")
    service.process.signal(signal.SIGTERM)
    wait_until(lambda: fetch(service.admin, "/readyz").status == 503, "/readyz to fail")
    assert service.calls("work") == {"submitted": 1, "in_flight": 1}
    service.process.popen.stdin.write(b"x")
    assert service.process.wait() == 0
    assert "fixture: released" in service.process.stderr


def test_detached_work_goes_on_past_the_deadline_of_its_request(handlers, model):
    service = handlers(model=model)
    deadline = {"grpc-timeout": "200m"}
    wait_until(lambda: service.fetch("/detach?late", headers=deadline).status == 202,
               "a request to be answered in time")
    service.process.wait_for("fixture: held")
    service.process.popen.stdin.write(b"x" * 100)
    service.process.wait_for("fixture: released")


def test_task_that_ignores_its_deadline_shows_as_stuck(handlers, model):
    service = handlers({"threads": 1, "timeout_ms": 200}, model=model,
                       http={"request_timeout_ms": 400})
    wait_until(lambda: service.fetch("/call").status == 504, "a call to start and time out")
    service.wait_for_pool("work", state="stuck", overdue=1, busy=1)
    service.process.wait_for('pool "work" is stuck')
    service.process.popen.stdin.write(b"x")
    service.wait_for_pool("work", overdue=0, busy=0)


def test_missing_pool_stops_the_start(stage):
    process = stage.start(FIXTURE, stage.config())
    assert process.wait() == 1
    assert 'service.json: the config needs a pool named "work"' in process.stderr


def test_program_explains_its_usage(stage):
    asked, mistaken = stage.start(FIXTURE, "--help"), stage.start(FIXTURE)
    assert (asked.wait(), mistaken.wait()) == (0, 2)
    assert asked.stdout == mistaken.stderr == "usage: fixture-service CONFIG\n"
