// Requests as calls through a pool.
#include "http/site.h"

static bh_future *get(void) {
    return bh_http_get(site.pool, rig.loop, "/members/{}", "a b");
}

SITE_TEST(a_worker_keeps_its_connection_and_a_5xx_is_returned_but_counts_as_failed) {
    DEPEND(.threads = 1);
    bh_future *reply = get();
    peer *dependency = hear_call();
    ASSERT_STARTS(dependency->heard, "GET /members/a%20b HTTP/1.1\r\n");
    say(dependency, "HTTP/1.1 499 Odd\r\nContent-Length: 2\r\n\r\n#1");
    expect_reply(reply, 499, "#1");
    ck_assert_uint_eq(stats_of(site.pool).calls[BH_OK], 1);
    reply = get();
    hear(dependency);
    say(dependency, "HTTP/1.1 500 Oops\r\nContent-Length: 2\r\n\r\n#2");
    expect_reply(reply, 500, "#2");
    ck_assert_uint_eq(stats_of(site.pool).calls[BH_FAILED], 1);
    rig_close_runtime(PATIENCE_S * 1000);
    expect_end(dependency);
}

SITE_TEST(a_sleeping_worker_does_not_take_a_parting_408_for_its_next_reply) {
    DEPEND(.threads = 1);
    bh_future *reply = get();
    peer *old = hear_call();
    say(old, OK("#1"));
    expect_reply(reply, 200, "#1");
    say(old, "HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n");
    await_arrival(old);
    reply = bh_http_call(site.pool, rig.loop, bh_message_request("POST", "/"));
    say(hear_call(), OK("#2"));
    expect_reply(reply, 200, "#2");
}

SITE_TEST(a_dependency_that_hangs_every_worker_is_served_again_once_it_answers) {
    DEPEND(.threads = 4, .queue = BH_NO_QUEUE, .timeout_ms = 200);
    bh_future *replies[4];
    peer *silent[4];
    for (int i = 0; i < 4; i++) {
        replies[i] = get();
        silent[i] = hear_call();
    }
    expect_failure(get(), BH_REJECTED, 0);
    clock_advance_ms(200);
    for (int i = 0; i < 4; i++) {
        expect_failure(replies[i], BH_TIMED_OUT, 0);
        expect_end(silent[i]);
    }
    clock_advance_ms(200);
    WAIT_UNTIL(stats_of(site.pool).busy == 0);
    peer *answering[4];
    for (int i = 0; i < 4; i++) {
        replies[i] = get();
        answering[i] = hear_call();
    }
    for (int i = 0; i < 4; i++) {
        say(answering[i], OK("ok"));
        expect_reply(replies[i], 200, "ok");
    }
    ck_assert_uint_eq(stats_of(site.pool).calls[BH_TIMED_OUT], 4);
    ck_assert_uint_eq(stats_of(site.pool).calls[BH_OK], 4);
}

SITE_TEST(cancelling_a_call_frees_its_worker_and_its_reply_reaches_no_other) {
    DEPEND(.threads = 1);
    bh_future *unwanted = get();
    peer *abandoned = hear_call();
    bh_future *wanted = get();
    bh_future_drop(unwanted);
    peer *dependency = hear_call();
    say(abandoned, OK("#1"));
    say(dependency, OK("#2"));
    expect_reply(wanted, 200, "#2");
    ck_assert_uint_eq(stats_of(site.pool).calls[BH_CANCELLED], 1);
}

SITE_TEST(closing_the_runtime_ends_the_wait_for_a_silent_dependency) {
    DEPEND(.threads = 1, .timeout_ms = 600000);
    bh_future *reply = get();
    peer *dependency = hear_call();
    log_capture();
    rig_close_runtime(0);
    expect_failure(reply, BH_CLOSED, 0);
    expect_end(dependency);
    WAIT_UNTIL(threads_alive() == 0);
}

SITE_TEST(a_failed_call_names_its_pool) {
    stage closed = stage_closed();
    DEPEND(.url = closed.url);
    bh_outcome outcome = await(get());
    ASSERT_STATUS(outcome.status, BH_FAILED);
    ck_assert_int_eq(outcome.error, BH_HTTP_UNREACHABLE);
    ck_assert_str_eq(outcome.pool, "db");
}

SITE_TEST(the_pool_limits_the_size_of_a_reply) {
    DEPEND(.max_reply_bytes = 1);
    bh_future *reply = get();
    say(hear_call(), OK("ok"));
    expect_failure(reply, BH_FAILED, BH_HTTP_TOO_LARGE);
}

SITE_TEST(a_spoilt_request_does_not_count_against_the_dependency) {
    DEPEND(0);
    expect_failure(bh_http_get(site.pool, rig.loop, "/{}", ".."), BH_FAILED, BH_HTTP_BAD_MESSAGE);
    ck_assert_uint_eq(stats_of(site.pool).submitted, 0);
}

SITE_TEST(a_pool_without_an_http_url_cannot_send) {
    site.pool = POOL(.name = "bare");
    expect_failure(get(), BH_FAILED, BH_HTTP_BAD_MESSAGE);
    site.pool = POOL(.url = "sqlite:file");
    expect_failure(get(), BH_FAILED, BH_HTTP_BAD_MESSAGE);
}
