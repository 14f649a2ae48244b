// The log's lines and the subscribers' events.
#include "support/test.h"

#include "monitor/subscribers.h"

static bh_pool *pool;
static bh_subscription *subscription;
static bh_event last;
static int events, on_other_threads;
static pthread_t subscriber;

static void note(const bh_event *event, void *unused UNUSED) {
    last = *event;
    events++;
    on_other_threads += !pthread_equal(subscriber, pthread_self());
}

static void open_and_subscribe(const char *config) {
    rig_open(config);
    log_capture();
    pool = POOL(.threads = 2, .queue = 3, .timeout_ms = 400);
    subscriber = pthread_self();
    subscription = bh_runtime_subscribe(rig.runtime, rig.loop, note, NULL);
}

static int events_after_seconds(int seconds) {
    pass_seconds(seconds);
    bh_loop_dispatch(rig.loop);
    return events;
}

static void overflow(void) {
    probe *calls[9];
    for (int i = 0; i < 9; i++)
        calls[i] = i < 2 ? occupy(pool) : submit_quick(pool);
    release(calls[0]);
    release(calls[1]);
    bh_loop_run(rig.loop);
}

TEST(a_spell_of_saturation_is_one_line_and_its_end_another) {
    open_and_subscribe("{'service': 'gateway'}");
    ck_assert_int_eq(events_after_seconds(2), 0);
    overflow();
    ck_assert_int_eq(events_after_seconds(1), 1);
    ck_assert_int_eq(last.kind, BH_EVENT_SATURATED);
    ck_assert_str_eq(last.pool, "db");
    ck_assert_str_eq(last.text, "pool \"db\" is saturated: 2 of 2 threads busy, 3 of 3 queued; "
                                "4 rejected, 0 expired, 0 timed out");
    ASSERT_CONTAINS(log_text(), last.text);
    for (int i = 0; i < 5; i++) {
        overflow();
        ck_assert_int_eq(events_after_seconds(1), 1);
    }
    ck_assert_int_eq(events_after_seconds(20), 2);
    ck_assert_int_eq(last.kind, BH_EVENT_RECOVERED);
    ASSERT_CONTAINS(last.text, "24 rejected");
    ASSERT_CONTAINS(log_text(), "gateway: pool \"db\" has recovered after ");
    ck_assert_int_eq(count_occurrences(log_text(), "\n"), 2);
    ck_assert_int_eq(on_other_threads, 0);

    overflow();
    ck_assert_int_eq(events_after_seconds(1), 3);
    ASSERT_CONTAINS(last.text, "; 4 rejected");
}

TEST(the_log_can_be_off_while_events_go_on) {
    open_and_subscribe("{'monitor': {'log': false}}");
    overflow();
    ck_assert_int_eq(events_after_seconds(1), 1);
    ck_assert_str_eq(log_text(), "");
}

TEST(a_spell_that_is_over_before_the_next_report_is_still_reported) {
    open_and_subscribe("{'monitor': {'interval_ms': 30000}}");
    overflow();
    ck_assert_int_eq(events_after_seconds(29), 0);
    ck_assert_int_eq(events_after_seconds(1), 1);
    ck_assert_uint_eq(last.stats.peak_queued, 3);
    ck_assert_int_eq(events_after_seconds(30), 2);
    ck_assert_int_eq(last.kind, BH_EVENT_RECOVERED);
}

TEST(a_stuck_pool_is_reported_and_has_not_recovered_while_it_is_failing) {
    open_and_subscribe("{}");
    probe *calls[] = {occupy(pool), occupy(pool)};
    ck_assert_int_eq(events_after_seconds(1), 1);
    ASSERT_CONTAINS(last.text, "is stuck");
    ASSERT_CONTAINS(last.text, "2 timed out; 2 overdue, the oldest running for 1000 ms");
    release(calls[0]);
    release(calls[1]);
    WAIT_UNTIL(stats_of(pool).busy == 0);
    ck_assert_int_eq(events_after_seconds(5), 1);
    for (int i = 0; i < 2; i++)
        status_of(submit_quick(pool));
    ck_assert_int_eq(events_after_seconds(1), 2);
}

TEST(a_pool_that_is_stuck_on_and_off_is_one_spell) {
    open_and_subscribe("{}");
    for (int spell = 0; spell < 3; spell++) {
        probe *calls[2];
        for (int i = 0; i < 2; i++)
            calls[i] = occupy(pool);
        for (int i = 0; i < 2; i++)
            bh_cancel(rig.loop, calls[i]->ticket);
        ck_assert_int_eq(events_after_seconds(1), 1);
        release(calls[0]);
        release(calls[1]);
        WAIT_UNTIL(stats_of(pool).busy == 0);
        ck_assert_int_eq(events_after_seconds(1), 1);
    }
    ck_assert_int_eq(events_after_seconds(2), 2);
}

TEST(a_subscription_does_not_keep_the_loop_running) {
    open_and_subscribe("{}");
    ck_assert(!bh_loop_pending(rig.loop));
}

TEST(unsubscribing_stops_even_an_event_that_is_on_its_way) {
    open_and_subscribe("{}");
    overflow();
    pass_seconds(1);
    bh_unsubscribe(subscription);
    bh_unsubscribe(NULL);
    ck_assert_int_eq(events_after_seconds(3), 0);
    ck_assert_int_eq(count_occurrences(log_text(), "\n"), 2);
}

static void note_and_leave(const bh_event *event, void *own) {
    note(event, NULL);
    bh_unsubscribe(*(bh_subscription **)own);
}

TEST(each_subscriber_gets_each_event_and_may_leave_in_its_callback) {
    open_and_subscribe("{}");
    static bh_subscription *brief;
    brief = bh_runtime_subscribe(rig.runtime, rig.loop, note_and_leave, &brief);
    overflow();
    ck_assert_int_eq(events_after_seconds(5), 2 + 1);
}

TEST(an_event_outlives_the_runtime) {
    open_and_subscribe("{}");
    overflow();
    pass_seconds(1);
    rig_close_runtime(0);
    bh_loop_run(rig.loop);
    ck_assert_int_eq(events, 1);
    bh_unsubscribe(subscription);
}

TEST(the_monitor_outlives_a_subscribers_loop) {
    open_and_subscribe("{}");
    overflow();
    rig_free_loop();
    pass_seconds(5);
    ck_assert_int_eq(events, 0);
    ck_assert_int_eq(count_occurrences(log_text(), "\n"), 2);
}

TEST(a_stalled_subscriber_is_kept_a_bounded_number_of_events_and_told_of_the_rest) {
    bh_link subscribers;
    bh_list_init(&subscribers);
    bh_subscribers_add(&subscribers, rig_open_loop(), note, NULL);
    for (int i = 0; i < 1030; i++)
        bh_subscribers_tell(&subscribers, &(bh_event){0});
    bh_loop_run(rig.loop);
    ck_assert_int_eq(events, 1024);
    bh_subscribers_tell(&subscribers, &(bh_event){0});
    bh_loop_run(rig.loop);
    ck_assert_uint_eq(last.missed, 6);
    bh_subscribers_clear(&subscribers);
}
