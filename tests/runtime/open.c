#include "support/test.h"

static const char two_pools[] = "{'pools': {'a': {'threads': 2}, 'b': {'threads': 2}}}";

TEST(a_runtime_has_the_pools_of_its_file) {
    rig_open(two_pools);
    ck_assert_uint_eq(bh_runtime_config(rig.runtime)->pool_count, 2);
    ck_assert_str_eq(bh_pool_settings(bh_runtime_pool(rig.runtime, "b"))->name, "b");
    ck_assert_ptr_null(bh_runtime_pool(rig.runtime, "c"));
    bh_pool_stats stats;
    ck_assert(!bh_runtime_pool_stats(rig.runtime, "c", &stats));
    ck_assert_int_eq(threads_alive(), 2 + 2 + 1);
}

TEST(a_runtime_needs_no_file) {
    rig_open_loop();
    rig.runtime = bh_runtime_open(NULL, NULL);
    ck_assert_ptr_nonnull(rig.runtime);
    ASSERT_STATUS(status_of(submit_quick(POOL(.threads = 1))), BH_OK);
}

TEST(a_bad_file_starts_nothing) {
    bh_error error;
    ck_assert_ptr_null(
        bh_runtime_open(json_file("{'pools': {'a': {}, 'b': {'queue': -1}}}"), &error));
    ASSERT_CONTAINS(error.message, "pools.b.queue");
    ck_assert_int_eq(threads_alive(), 0);
}

TEST_ROUNDS(running_out_of_threads_at_the_start_is_an_error_that_leaves_none_behind, 5) {
    static const char *const culprits[] = {"monitor", "\"a\"", "\"a\"", "\"b\"", "\"b\""};
    threads_allow(round);
    bh_error error;
    ck_assert_ptr_null(bh_runtime_open(json_file(two_pools), &error));
    ASSERT_CONTAINS(error.message, culprits[round]);
    ASSERT_CONTAINS(error.message, strerror(EAGAIN));
    WAIT_UNTIL(threads_alive() == 0);
}

TEST(a_pool_that_could_not_start_can_be_added_later) {
    rig_open(NULL);
    threads_allow(1);
    ck_assert_ptr_null(
        bh_runtime_add_pool(rig.runtime, &(bh_pool_options){.name = "db", .threads = 3}, NULL));
    ck_assert_ptr_null(bh_runtime_pool(rig.runtime, "db"));
    WAIT_UNTIL(threads_alive() == 1);
    threads_allow(UNLIMITED);
    ASSERT_STATUS(status_of(submit_quick(POOL(.threads = 3))), BH_OK);
}

TEST(running_out_of_memory_at_any_point_of_the_start_is_an_error) {
    const char *path = json_file("{'pools': {'a': {'threads': 1, 'url': 'http://h'}},"
                                 " 'routes': {'/': 'a'}}");
    int skipped = 0;
    for (bool starved = true; starved; skipped++) {
        bh_error error = {""};
        allocation_fail_after(skipped);
        bh_runtime *runtime = bh_runtime_open(path, &error);
        starved = allocation_failed();
        ck_assert_int_eq(!runtime, starved);
        if (starved)
            ASSERT_CONTAINS(error.message, "memory");
        bh_runtime_close(runtime, 0);
    }
    ck_assert_int_gt(skipped, 10);
}

static atomic_int added;

static void *add_the_same_pools(void *unused UNUSED) {
    for (int i = 0; i < 20; i++) {
        char name[16];
        snprintf(name, sizeof name, "pool-%d", i);
        bh_pool *pool =
            bh_runtime_add_pool(rig.runtime, &(bh_pool_options){.name = name, .threads = 1}, NULL);
        added += pool && pool == bh_runtime_pool(rig.runtime, name);
        free(bh_runtime_stats_json(rig.runtime));
    }
    return NULL;
}

TEST(threads_that_race_to_add_a_name_add_it_once) {
    rig_open(NULL);
    pthread_t other = thread_start(add_the_same_pools, NULL, 0);
    add_the_same_pools(NULL);
    pthread_join(other, NULL);
    ck_assert_int_eq(added, 20);
}
