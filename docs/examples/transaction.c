// A transaction on the native handle. For PostgreSQL the borrower's member is `.postgresql`.
#include <bulkhead.h>
#include <bulkhead/clients.h>
#include <sqlite3.h>
#include <stdio.h>

static int move_stock(sqlite3 *database, void *user) {
    (void)user;
    return sqlite3_exec(database,
                        "BEGIN; UPDATE shelf SET n = n - 1; UPDATE cart SET n = n + 1; COMMIT",
                        NULL, NULL, NULL);
}

static int work(bh_job *job, void *data) {
    return bh_sql_borrow(job, &(bh_sql_borrower){.sqlite = move_stock, .user = data}, NULL);
}

int main(void) {
    bh_runtime *runtime = bh_runtime_open(NULL, NULL);
    bh_pool_options options = {.name = "shop", .url = "sqlite:shop.db", .timeout_ms = 30000};
    bh_pool *shop = bh_runtime_add_pool(runtime, &options, NULL);
    bh_sql_set_up(shop, "CREATE TABLE shelf AS SELECT 5 AS n; CREATE TABLE cart AS SELECT 0 AS n",
                  NULL);
    bh_loop *loop = bh_loop_new();
    bh_future_wait(bh_future_submit(shop, loop, &(bh_task){.work = work}));

    bh_outcome read = bh_future_wait(bh_sql_read(shop, loop, "SELECT * FROM shelf, cart", NULL, 0));
    const bh_rows *rows = read.value.pointer;
    if (read.status == BH_OK)
        printf("shelf %d, cart %d\n", (int)rows->cells[0].integer, (int)rows->cells[1].integer);
    bh_value_clear(&read.value);
    bh_loop_free(loop);
    bh_runtime_close(runtime, 1000);
}
