// A build without hiredis.
#include "support/test.h"

#include <bulkhead/redis.h>

TEST(a_command_fails_and_says_what_the_build_lacks) {
    bh_pool *pool = POOL(.url = "redis://store.invalid");
    bh_redis_argument ping = bh_redis_text("PING");
    bh_outcome outcome = bh_future_wait(bh_redis_read(pool, rig.loop, &ping, 1));
    ASSERT_STATUS(outcome.status, BH_FAILED);
    ck_assert_int_eq(outcome.error, ENOTSUP);
    const bh_redis_reply *reply = outcome.value.pointer;
    ASSERT_CONTAINS(reply->bytes, "this build has no Redis client");
    bh_value_clear(&outcome.value);
}

static bh_error error;

static int borrow(bh_job *job, probe *self UNUSED) {
    return bh_redis_borrow(job, NULL, NULL, &error);
}

TEST(borrowing_fails_and_says_what_the_build_lacks) {
    probe *call = SUBMIT(POOL(.url = "redis://store.invalid"), .work = borrow);
    ASSERT_STATUS(status_of(call), BH_FAILED);
    ck_assert_int_eq(call->result.error, ENOTSUP);
    ASSERT_CONTAINS(error.message, "this build has no Redis client");
}
