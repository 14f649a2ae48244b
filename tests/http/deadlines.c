// What ends a request early: its deadline, its client, or a drain.
#include "http/site.h"

#define GET_WITHIN(target, timeout) \
    "GET " target " HTTP/1.1\r\nHost: h\r\ngrpc-timeout: " timeout "\r\n\r\n"

static const struct {
    const char *request;
    uint64_t budget_ms;
} budgets[] = {
    {GET("/"), REQUEST_MS},
    {GET_WITHIN("/", "300m"), 270},
    {GET_WITHIN("/", "99999999H"), REQUEST_MS},
    {GET_WITHIN("/", "soon"), REQUEST_MS},
};

SITE_TEST_EACH(a_request_gets_nine_tenths_of_an_inherited_deadline_up_to_our_own, budgets) {
    SERVE(0);
    visit_handler(budgets[round].request);
    ck_assert_uint_eq(bh_context_deadline_ns(site.context) - bh_now_ns(),
                      budgets[round].budget_ms * BH_MS);
}

SITE_TEST(a_request_that_arrives_expired_is_not_started) {
    SERVE(0);
    peer *visitor = visit(GET_WITHIN("/", "0u") GET("/next"));
    expect_problem(visitor, 503, "expired", NULL);
    expect_ok(visitor, "GET /next");
    ck_assert_int_eq(site.handled, 1);
}

SITE_TEST(a_handler_that_never_finishes_gets_504_and_its_late_reply_goes_nowhere) {
    SERVE(0);
    peer *visitor = visit_handler(GET_WITHIN("/hold", "1S"));
    pass_ms(989);
    ck_assert_int_eq(site.forgotten, 0);
    pass_ms(1);
    expect_problem(visitor, 504, "timed_out", NULL);
    ck_assert(bh_context_cancelled(site.context));
    site_release();
    say(visitor, GET("/next"));
    expect_ok(visitor, "GET /next");
}

static void open_proxy(uint32_t queue) {
    DEPEND(.threads = 1, .queue = queue, .timeout_ms = 5000);
    SERVE(0);
}

SITE_TEST(time_in_the_queue_is_taken_from_what_the_next_tier_is_told) {
    open_proxy(1);
    probe *blocker = occupy(site.pool);
    peer *visitor = visit_handler(GET_WITHIN("/forward", "300m"));
    pass_ms(100);
    release(blocker);
    peer *dependency = hear_call();
    ck_assert_int_eq(count_occurrences(dependency->heard, "grpc-timeout"), 1);
    const char *told = heard_header(dependency, "grpc-timeout");
    ck_assert_msg(strcmp(told, "170m") == 0 || strcmp(told, "169m") == 0, "%s", told);
    pass_ms(170);
    expect_problem(visitor, 504, "timed_out", "db");
    expect_end(dependency);
}

SITE_TEST(a_call_that_never_starts_gets_503_and_is_never_sent) {
    open_proxy(1);
    probe *blocker = occupy(site.pool);
    peer *queued = visit_handler(GET_WITHIN("/forward/late", "300m"));
    expect_problem(visit(GET("/forward/extra")), 503, "rejected", "db");
    pass_ms(270);
    expect_problem(queued, 503, "expired", "db");
    release(blocker);
    say(queued, GET("/forward/next"));
    const char *first_sent = hear_call()->heard;
    ASSERT_STARTS(first_sent, "GET /forward/next ");
}

SITE_TEST(hanging_up_cancels_a_queued_call_whatever_its_method) {
    open_proxy(1);
    occupy(site.pool);
    hang_up(visit_handler(POST("/forward")));
    RUN_UNTIL(site_count(BH_HTTP_HANG_UPS) == 1);
    ck_assert_uint_eq(stats_of(site.pool).calls[BH_CANCELLED], 1);
    ck_assert_uint_eq(stats_of(site.pool).queued, 0);
    ck_assert_uint_eq(site_count(BH_HTTP_CONNECTIONS), 0);
}

static const char *const running_gets[] = {GET("/forward"), GET("/forward") GET("/never")};

SITE_TEST_EACH(hanging_up_cancels_a_running_get_and_frees_its_worker, running_gets) {
    open_proxy(1);
    peer *visitor = visit(running_gets[round]);
    peer *dependency = hear_call();
    hang_up(visitor);
    expect_end(dependency);
    RUN_UNTIL(stats_of(site.pool).busy == 0);
    ck_assert_uint_eq(stats_of(site.pool).calls[BH_CANCELLED], 1);
    ck_assert_int_eq(site.handled, 1);
}

SITE_TEST(hanging_up_lets_a_running_post_finish) {
    open_proxy(1);
    peer *visitor = visit(POST("/forward"));
    peer *dependency = hear_call();
    hang_up(visitor);
    RUN_UNTIL(site_count(BH_HTTP_HANG_UPS) == 1);
    say(dependency, OK("ok"));
    RUN_UNTIL(stats_of(site.pool).in_flight == 0);
    ck_assert_uint_eq(stats_of(site.pool).calls[BH_OK], 1);
}

SITE_TEST(a_server_keeps_its_loop_going_until_it_has_drained) {
    SERVE(0);
    bh_http_listener_free(site.listener);
    site.listener = NULL;
    ck_assert(bh_loop_pending(rig.loop));
    site_drain(5000);
    ck_assert(!bh_loop_pending(rig.loop));
}

SITE_TEST(a_drain_finishes_what_is_in_flight_and_closes_what_is_idle) {
    SERVE(0);
    peer *idle = visit(GET("/")), *reading = visit(GET("/huge")), *sending = visit("");
    expect_ok(idle, "GET /");
    RUN_UNTIL(site.handled == 2);
    deliver(sending, "GET /slow HTTP/1.1\r\n");
    peer *handling = visit_handler(GET("/hold"));
    site_drain(5000);
    pass_ms(1000);
    expect_end(idle);
    site_release();
    expect_ok(handling, "released");
    ck_assert_str_eq(heard_header(handling, "Connection"), "close");
    expect_end(handling);
    say(sending, "Host: h\r\n\r\n");
    expect_ok(sending, "GET /slow");
    expect_end(sending);
    expect_ok(reading, huge_text());
    pass_ms(1000);
    expect_end(reading);
    ck_assert(!bh_loop_pending(rig.loop));
}

SITE_TEST(a_drain_serves_requests_that_were_already_on_their_way) {
    SERVE(0);
    peer *idle = visit(GET("/"));
    expect_ok(idle, "GET /");
    peer *unaccepted = visit(GET("/new"));
    WAIT_UNTIL(all_acknowledged(unaccepted));
    site_drain(5000);
    pass_ms(50);
    say(idle, GET("/crossing"));
    expect_ok(unaccepted, "GET /new");
    expect_ok(idle, "GET /crossing");
    expect_end(unaccepted);
    expect_end(idle);
}

SITE_TEST(after_the_grace_time_a_call_gets_503_if_it_never_started_and_504_if_it_did) {
    open_proxy(1);
    peer *writer = visit(POST("/forward")), *writing = hear_call();
    peer *queued = visit_handler(POST("/forward"));
    // In the same pool, the worker that this frees could start the queued call first.
    site.pool = POOL(.name = "other", .url = site.dependency.url, .timeout_ms = 5000);
    peer *reader = visit(GET("/forward"));
    hear_call();
    peer *sending = visit(""), *stalled = visit("");
    deliver(sending, "GET / HTTP/1.1\r\n");
    deliver(stalled, "GET / HTTP/1.1\r\n");
    site_drain(1000);
    pass_ms(990);
    ck_assert_int_eq(site.forgotten, 0);
    pass_ms(10);
    expect_problem(queued, 503, "cancelled", "db");
    expect_problem(reader, 504, "cancelled", "other");
    say(sending, "Host: h\r\n\r\n");
    expect_problem(sending, 503, "rejected", NULL);
    pass_ms(100);
    expect_problem(writer, 504, "timed_out", NULL);
    pass_ms(100);
    expect_end(stalled);
    ck_assert_uint_eq(site_count(BH_HTTP_CONNECTIONS), 0);
    hang_up(writing);
}

SITE_TEST(freeing_a_server_cancels_its_requests) {
    SERVE(0);
    peer *visitor = visit_handler(GET("/hold"));
    bh_http_listener_free(site.listener);
    bh_http_server_free(site.server);
    site.listener = NULL;
    site.server = NULL;
    ck_assert(bh_context_cancelled(site.context));
    expect_end(visitor);
}
