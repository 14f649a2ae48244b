// Two calls in parallel, one of them with a fallback.
#include <bulkhead.h>
#include <stdio.h>
#include <stdlib.h>

static int fetch_price(bh_job *job, void *price) {
    (void)job;
    *(int *)price = 40;
    return 0;
}

static int fetch_discount(bh_job *job, void *discount) {
    bh_job_sleep(job, 60000); // This dependency is having a bad day.
    *(int *)discount = 5;
    return 0;
}

static bh_future *fetch(bh_pool *pool, bh_loop *loop, int (*work)(bh_job *, void *)) {
    bh_task task = {.work = work, .data = malloc(sizeof(int)), .free_data = free};
    return bh_future_submit(pool, loop, &task);
}

static bh_future *no_discount(bh_loop *loop, bh_outcome *failure, void *user) {
    (void)user;
    printf("pool %s gave no answer, so there is no discount\n", failure->pool);
    static int zero;
    return bh_future_value(loop, bh_value_of(&zero, NULL));
}

static void print_total(void *value, void *user) {
    (void)user;
    const bh_value *parts = ((bh_values *)value)->items;
    printf("total: %d\n", *(int *)parts[0].pointer - *(int *)parts[1].pointer);
}

int main(void) {
    bh_runtime *runtime = bh_runtime_open(NULL, NULL);
    bh_pool *prices = bh_runtime_add_pool(runtime, &(bh_pool_options){.name = "prices"}, NULL);
    bh_pool *offers =
        bh_runtime_add_pool(runtime, &(bh_pool_options){.name = "offers", .timeout_ms = 100}, NULL);
    bh_loop *loop = bh_loop_new();

    bh_future *parts[] = {
        fetch(prices, loop, fetch_price),
        bh_future_recover(fetch(offers, loop, fetch_discount), no_discount, NULL, NULL),
    };
    bh_future_detach(bh_future_on_success(bh_future_all(loop, parts, 2), print_total, NULL, NULL));
    bh_loop_run(loop);

    bh_loop_free(loop);
    bh_runtime_close(runtime, 1000);
}
