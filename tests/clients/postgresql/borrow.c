// Tasks that borrow the worker's connection.
#include "clients/postgresql/database.h"

typedef struct {
    const char *script;
    void (*afterwards)(PGconn *connection);
    bh_error error;
} loan;

static atomic_int loans, stray_notices;

static int use(PGconn *connection, void *user) {
    const loan *self = user;
    loans++;
    PGresult *result = PQexec(connection, self->script);
    bool failed = PQresultStatus(result) == PGRES_FATAL_ERROR;
    PQclear(result);
    if (self->afterwards)
        self->afterwards(connection);
    return failed ? -1 : 0;
}

static int work(bh_job *job, void *data) {
    loan *self = data;
    return bh_sql_borrow(job, &(bh_sql_borrower){.postgresql = use, .user = self}, &self->error);
}

static bh_future *borrow(loan *self) {
    return bh_future_submit(database.pool, rig.loop, &(bh_task){.work = work, .data = self});
}

TEST(a_borrower_commits_a_transaction_on_the_workers_own_connection) {
    database_open();
    int64_t backend = rows_of(reading("SELECT pg_backend_pid()"))->cells[0].integer;
    static loan self = {"BEGIN; DELETE FROM t; INSERT INTO t VALUES (pg_backend_pid()); COMMIT"};
    ASSERT_STATUS(bh_future_wait(borrow(&self)).status, BH_OK);
    const bh_rows *rows = rows_of(reading("SELECT id FROM t WHERE id = pg_backend_pid()"));
    ck_assert(rows->count == 1 && rows->cells[0].integer == backend);
}

static void leave_a_reply_unread(PGconn *connection) {
    PQsendQuery(connection, "SELECT 'stale' AS names");
}

static void leave_a_pipeline_open(PGconn *connection) {
    PQenterPipelineMode(connection);
    PQsendQueryParams(connection, "DELETE FROM t", 0, NULL, NULL, NULL, NULL, 0);
}

static void count_notice(void *user UNUSED, const PGresult *notice UNUSED) {
    stray_notices++;
}

static void leave_a_receiver(PGconn *connection) {
    PQsetNoticeReceiver(connection, count_notice, NULL);
}

static const struct {
    loan plan;
    int error;
} messes[] = {
    {{"BEGIN; DELETE FROM t"}, EINVAL},
    {{"BEGIN; DELETE FROM t; SELECT 1 / 0"}, -1},
    {{"COPY t FROM STDIN"}, EINVAL},
    {{"SELECT pg_terminate_backend(pg_backend_pid())"}, -1},
    {{"", leave_a_reply_unread}, EINVAL},
    {{"", leave_a_pipeline_open}, EINVAL},
    {{"", leave_a_receiver}, 0},
    {{"CREATE TEMP TABLE t (id int); SELECT pg_advisory_lock(1);"
      "SET default_transaction_read_only = on; SET statement_timeout = 0"},
     0},
};

TEST_EACH(what_a_borrower_leaves_behind_reaches_neither_the_store_nor_the_next_call, messes) {
    database_open();
    static loan self;
    self = messes[round].plan;
    ck_assert_int_eq(bh_future_wait(borrow(&self)).error, messes[round].error);
    ck_assert(!messes[round].error == !*self.error.message);
    expect_rows(reading(NAMES), UNCHANGED);
    expect_rows(reading("SHOW statement_timeout"), "[{'statement_timeout':'90s'}]");
    rows_of(writing("DROP TABLE IF EXISTS missing"));
    ck_assert_int_eq(stray_notices, 0);
    ck_assert_int_eq(rows_of(writing("DELETE FROM t"))->changed, 2);
    ck_assert_int_eq(elsewhere("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), 0);
}

TEST_ROUNDS(a_frozen_server_does_not_hold_a_borrower, 2) {
    database_open();
    rows_of(reading(NAMES));
    server_freeze();
    static loan self = {"BEGIN; DELETE FROM t"};
    bh_future *call = borrow(&self);
    WAIT_UNTIL(loans);
    abandon(call, round);
    server_run();
    WAIT_UNTIL(elsewhere(BACKENDS) == 0);
    expect_rows(reading(NAMES), UNCHANGED);
}

TEST(a_borrower_is_never_given_a_dead_connection) {
    database_open();
    rows_of(reading(NAMES));
    server_stop();
    static loan self = {"SELECT 1"};
    ck_assert_int_eq(bh_future_wait(borrow(&self)).error, ECONNREFUSED);
    ASSERT_CONTAINS(self.error.message, "refused");
    ck_assert_int_eq(loans, 0);
    server_run();
    ASSERT_STATUS(bh_future_wait(borrow(&self)).status, BH_OK);
}
