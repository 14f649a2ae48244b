// Tasks that borrow the hiredis context.
#include "clients/redis/server.h"

#include <sys/socket.h>

static int (*use)(redisContext *context, void *user);
static bh_error error;

static int borrow(bh_job *job, void *data) {
    return bh_redis_borrow(job, use, data, &error);
}

static bh_future *borrowing(int (*function)(redisContext *, void *), const void *user) {
    use = function;
    return bh_future_submit(server.pool, rig.loop,
                            &(bh_task){.work = borrow, .data = (void *)user});
}

static bool run(redisContext *context, const char *command) {
    redisReply *reply = redisCommand(context, command);
    bool done = reply && reply->type != REDIS_REPLY_ERROR;
    freeReplyObject(reply);
    return done;
}

static int transfer(redisContext *context, void *user UNUSED) {
    return run(context, "MULTI") && run(context, "DECRBY from 5") && run(context, "INCRBY to 5") &&
                   run(context, "EXEC")
               ? 0
               : EIO;
}

TEST(a_transaction_runs_on_the_workers_own_connection_and_keeps_it) {
    server_open();
    for (int i = 0; i < 3; i++)
        ASSERT_STATUS(bh_future_wait(borrowing(transfer, NULL)).status, BH_OK);
    ck_assert_str_eq(elsewhere("GET from"), "-15");
    expect_text(reading("GET to"), "15");
    ck_assert_int_eq(server.connects, 1);
}

typedef struct {
    const char *answered[2]; ///< Commands whose first reply is read.
    const char *unread;      ///< Bytes that are sent, with no reply read.
    const char *unsent;      ///< A command that stays in the context's buffer.
    bool kept;               ///< The connection is sure to survive.
    const char *config;
} mess;

static const mess messes[] = {
    {{"MULTI", "SET stray 1"}, .kept = true},
    {{"SELECT 5"}, .kept = true},
    {{"SUBSCRIBE news"}, .kept = true},
    {{"AUTH reader any"}, .kept = true, .config = "user reader on nopass ~* +@read"},
    {.unread = "CLIENT REPLY OFF\r\n", .kept = true},
    {.unsent = "SET stray 1", .kept = true},
    {{"SUBSCRIBE a b c"}},
    {{"MONITOR"}},
    {{"QUIT"}},
    {.unread = "HELLO 3\r\n"},
    {.unread = "ECHO stale\r\nECHO staler\r\n"},
    {.unread = "RESET\r\n"},
    {.unread = "RESET\r\nAUTH " PASSWORD "\r\nSELECT 5\r\nPING\r\n"},
    {.unread = "BLPOP list 0\r\n"},
    {.unread = "*3\r\n$3\r\nSET\r\n$5\r\nstray\r\n$900\r\nhalf"},
    {{"SELECT 5", "MULTI"}, .config = "rename-command RESET \"\""},
};

static int make_mess(redisContext *context, void *user) {
    const mess *plan = user;
    for (size_t i = 0; i < BH_COUNT(plan->answered) && plan->answered[i]; i++)
        if (!run(context, plan->answered[i]))
            return EIO;
    if (plan->unread && send(context->fd, plan->unread, strlen(plan->unread), 0) < 0)
        return EIO;
    if (plan->unsent && redisAppendCommand(context, plan->unsent) != REDIS_OK)
        return EIO;
    return EDOM;
}

TEST_EACH(whatever_a_task_leaves_its_result_stands_and_the_next_call_is_safe, messes) {
    const mess *plan = &messes[round];
    server_start(plan->config ? plan->config : "");
    OPEN_POOL(server.port, .threads = 1);
    expect_service();
    // The clock is held, so a short timeout only shortens the wait for an answer that never comes.
    use = make_mess;
    bh_task task = {.work = borrow, .data = (void *)plan, .timeout_ms = plan->kept ? 0 : 200};
    bh_outcome outcome = bh_future_wait(bh_future_submit(server.pool, rig.loop, &task));
    ASSERT_STATUS(outcome.status, BH_FAILED);
    ck_assert_int_eq(outcome.error, EDOM);
    expect_service();
    ck_assert_str_eq(elsewhere("EXISTS stray"), "0");
    if (plan->kept)
        ck_assert_int_eq(server.connects, 1);
}

static int set_timeout(redisContext *context, void *user UNUSED) {
    return redisSetTimeout(context, (struct timeval){.tv_sec = 1});
}

static int has_timeout(redisContext *context, void *user UNUSED) {
    struct timeval timeout = {.tv_sec = 1};
    getsockopt(context->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, &(socklen_t){sizeof timeout});
    return timeout.tv_sec != 0;
}

TEST(a_timeout_that_a_task_sets_does_not_outlast_it) {
    server_open();
    ASSERT_STATUS(bh_future_wait(borrowing(set_timeout, NULL)).status, BH_OK);
    ASSERT_STATUS(bh_future_wait(borrowing(has_timeout, NULL)).status, BH_OK);
    ck_assert_int_eq(server.connects, 1);
}

// Writing to a socket that has been shut down raises SIGPIPE, which must not end the process.
static int block_then_write(redisContext *context, void *user UNUSED) {
    run(context, "BLPOP list 0");
    context->err = 0;
    return !run(context, "SET stray 1");
}

TEST_ROUNDS(a_borrowed_connection_obeys_the_deadline_and_cancellation, 2) {
    server_open();
    bh_future *task = borrowing(block_then_write, NULL);
    WAIT_UNTIL(strstr(elsewhere("INFO clients"), "blocked_clients:1"));
    give_up_on(task, round);
    expect_service();
    ck_assert_str_eq(elsewhere("EXISTS stray"), "0");
}

TEST(borrowing_says_why_there_is_no_connection_and_survives_a_restart) {
    server_reserve();
    OPEN_POOL(server.port, .threads = 1);
    ck_assert_int_eq(bh_future_wait(borrowing(transfer, NULL)).error, ECONNREFUSED);
    ASSERT_CONTAINS(error.message, "cannot connect to Redis");
    for (int i = 0; i < 2; i++) {
        server_start("");
        ASSERT_STATUS(bh_future_wait(borrowing(transfer, NULL)).status, BH_OK);
        ck_assert_str_eq(elsewhere("GET to"), "5");
        server_kill();
    }
}
