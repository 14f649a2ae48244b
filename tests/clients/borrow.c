// Tasks that borrow a SQLite connection.
#include "clients/store.h"

#define IDS "SELECT group_concat(id) AS ids FROM t"

typedef struct {
    const char *script;
    const char *left_half_way; ///< A statement that is stepped once, and never finalized.
    bh_error error;
} loan;

static int use(sqlite3 *database, void *user) {
    const loan *self = user;
    int code = sqlite3_exec(database, self->script, NULL, NULL, NULL);
    sqlite3_stmt *prepared;
    if (code || !self->left_half_way)
        return code;
    sqlite3_prepare_v2(database, self->left_half_way, -1, &prepared, NULL);
    return sqlite3_step(prepared) == SQLITE_ROW ? 0 : -1;
}

static int work(bh_job *job, void *data) {
    loan *self = data;
    return bh_sql_borrow(job, &(bh_sql_borrower){.sqlite = use, .user = self}, &self->error);
}

static bh_future *borrow(loan *self) {
    return bh_future_submit(store.pool, rig.loop, &(bh_task){.work = work, .data = self});
}

TEST(a_borrower_commits_a_transaction) {
    store_open(0);
    static loan self = {"BEGIN; DELETE FROM t; INSERT INTO t VALUES (7, 'seven'); COMMIT"};
    ASSERT_STATUS(bh_future_wait(borrow(&self)).status, BH_OK);
    expect_rows(reading(IDS), "[{'ids':'7'}]");
}

static const struct {
    loan plan;
    int error;
} messes[] = {
    {{"BEGIN; DELETE FROM t"}, EINVAL},
    {{"BEGIN; DELETE FROM t; SELEKT"}, SQLITE_ERROR},
    {{"", "DELETE FROM t RETURNING id"}, EINVAL},
    {{"", "SELECT * FROM t"}, 0},
    {{"CREATE TEMP TABLE t (id); PRAGMA query_only = 1"}, 0},
};

TEST_EACH(what_a_borrower_leaves_behind_reaches_neither_the_file_nor_the_next_call, messes) {
    store_open(0);
    static loan self;
    self = messes[round].plan;
    ck_assert_int_eq(bh_future_wait(borrow(&self)).error, messes[round].error);
    ck_assert(!messes[round].error == !*self.error.message);
    elsewhere("BEGIN EXCLUSIVE; COMMIT");
    ck_assert_int_eq(rows_of(writing("DELETE FROM t"))->changed, 2);
}

TEST(the_deadline_frees_a_borrower_that_waits_for_a_lock) {
    store_open(0);
    elsewhere("BEGIN EXCLUSIVE");
    static loan self = {"DELETE FROM t"};
    bh_future *call = borrow(&self);
    WAIT_UNTIL(clock_has_sleeper("db-1"));
    clock_advance_ms(TIMEOUT_MS);
    ASSERT_STATUS(bh_future_wait(call).status, BH_TIMED_OUT);
    WAIT_UNTIL(stats_of(store.pool).busy == 0);
    elsewhere("COMMIT");
    ck_assert_int_eq(rows_of(writing("DELETE FROM t"))->changed, 2);
}

static int borrow_with_no_function(bh_job *job, probe *self UNUSED) {
    return bh_sql_borrow(job, &(bh_sql_borrower){0}, NULL);
}

TEST_ROUNDS(a_borrower_needs_a_store_and_a_function_for_it, 2) {
    probe *call =
        SUBMIT(POOL(.url = round ? "sqlite:unused" : NULL), .work = borrow_with_no_function);
    ASSERT_STATUS(status_of(call), BH_FAILED);
    ck_assert_int_eq(call->result.error, ENOTSUP);
}
