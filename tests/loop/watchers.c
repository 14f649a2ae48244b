#include "support/test.h"

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

static bh_watcher *watchers[2];
static unsigned seen;
static int reports, ends[2];

static void note(unsigned events, void *unused UNUSED) {
    seen |= events;
    reports++;
}

static bh_watcher *watch_a_socket(unsigned events) {
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    return bh_watcher_new(rig_open_loop(), ends[0], events, note, NULL);
}

static unsigned events_of_a_turn(void) {
    seen = 0;
    bh_loop_dispatch(rig.loop);
    return seen;
}

TEST(a_descriptor_is_reported_for_as_long_as_it_is_ready) {
    watch_a_socket(BH_READABLE);
    ck_assert_uint_eq(events_of_a_turn(), 0);
    char byte = 'x';
    ck_assert_int_eq(write(ends[1], &byte, 1), 1);
    ck_assert_uint_eq(events_of_a_turn(), BH_READABLE);
    ck_assert_uint_eq(events_of_a_turn(), BH_READABLE);
    ck_assert_int_eq(read(ends[0], &byte, 1), 1);
    ck_assert_uint_eq(events_of_a_turn(), 0);
}

TEST(only_the_events_asked_for_are_reported_but_for_a_break) {
    bh_watcher *watcher = watch_a_socket(BH_WRITABLE);
    ck_assert_uint_eq(events_of_a_turn(), BH_WRITABLE);
    bh_watcher_set(watcher, BH_PEER_DONE);
    ck_assert_uint_eq(events_of_a_turn(), 0);
    shutdown(ends[1], SHUT_WR);
    ck_assert_uint_eq(events_of_a_turn(), BH_PEER_DONE);
    bh_watcher_set(watcher, 0);
    ck_assert_uint_eq(events_of_a_turn(), 0);
    close(ends[1]);
    ck_assert_uint_eq(events_of_a_turn(), BH_BROKEN);
}

static void free_both(unsigned events, void *user) {
    note(events, user);
    bh_watcher_free(watchers[0]);
    bh_watcher_free(watchers[1]);
}

static void mute_both(unsigned events, void *user) {
    note(events, user);
    bh_watcher_set(watchers[0], 0);
    bh_watcher_set(watchers[1], 0);
}

TEST_ROUNDS(a_watcher_freed_or_muted_earlier_in_the_turn_is_not_reported, 2) {
    rig_open_loop();
    for (int i = 0; i < 2; i++)
        watchers[i] = bh_watcher_new(rig.loop, eventfd(1, 0), BH_READABLE,
                                     round ? mute_both : free_both, NULL);
    bh_loop_dispatch(rig.loop);
    ck_assert_int_eq(reports, 1);
}

TEST(a_watcher_keeps_the_loop_running_until_it_is_freed) {
    bh_watcher *watcher = watch_a_socket(BH_READABLE);
    ck_assert(bh_loop_pending(rig.loop));
    bh_watcher_free(watcher);
    bh_watcher_free(NULL);
    ck_assert(!bh_loop_pending(rig.loop));
}

TEST(a_bad_descriptor_is_refused_with_errno) {
    bh_watcher *watcher = bh_watcher_new(rig_open_loop(), -1, BH_READABLE, note, NULL);
    int error = errno;
    ck_assert_ptr_null(watcher);
    ck_assert_int_eq(error, EBADF);
    ck_assert(!bh_loop_pending(rig.loop));
}

static void count_first_report(unsigned events UNUSED, void *flag) {
    reports += !*(bool *)flag;
    *(bool *)flag = true;
}

TEST(more_ready_descriptors_than_fit_a_turn_all_get_theirs) {
    static bool reported[300];
    rig_open_loop();
    for (size_t i = 0; i < BH_COUNT(reported); i++)
        bh_watcher_new(rig.loop, eventfd(1, 0), BH_READABLE, count_first_report, &reported[i]);
    for (int turn = 0; turn < 3; turn++)
        bh_loop_dispatch(rig.loop);
    ck_assert_int_eq(reports, BH_COUNT(reported));
}
