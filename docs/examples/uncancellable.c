// A vendor's call that has no timeout and cannot be cancelled. One returns late, and one never.
#include <bulkhead.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

// This stands for the vendor's library. It blocks until `main` lets it answer.
static sem_t vendor_answers;

static int vendor_get_price(int item, int *price) {
    sem_wait(&vendor_answers);
    *price = item * 10;
    return 0;
}

// All that the vendor reads or writes is in here, because it may do so after the caller has gone.
typedef struct {
    int item, price;
} quote;

static int get_price(bh_job *job, void *data) {
    (void)job;
    quote *asked = data;
    return vendor_get_price(asked->item, &asked->price);
}

static void free_quote(void *data) {
    quote *asked = data;
    printf("item %d: freed, with price %d\n", asked->item, asked->price);
    free(asked);
}

static bh_future *ask(bh_pool *pool, bh_loop *loop, int item) {
    quote *asked = malloc(sizeof *asked);
    if (!asked)
        return bh_future_failure(loop, BH_FAILED, 0);
    *asked = (quote){.item = item};
    bh_task task = {.work = get_price, .data = asked, .free_data = free_quote};
    return bh_future_submit(pool, loop, &task);
}

static void report(bh_runtime *runtime, bh_outcome outcome) {
    bh_pool_stats stats;
    bh_runtime_pool_stats(runtime, "vendor", &stats);
    printf("%s, with %d worker overdue\n", bh_status_name(outcome.status), (int)stats.overdue);
    bh_value_clear(&outcome.value);
}

int main(void) {
    sem_init(&vendor_answers, 0, 0);
    bh_runtime *runtime = bh_runtime_open(NULL, NULL);
    bh_pool_options options = {.name = "vendor", .threads = 1, .timeout_ms = 500};
    bh_pool *pool = bh_runtime_add_pool(runtime, &options, NULL);
    bh_loop *loop = bh_loop_new();

    report(runtime, bh_future_wait(ask(pool, loop, 1)));
    sem_post(&vendor_answers); // Too late for the caller, but it frees the worker and the data.
    report(runtime, bh_future_wait(ask(pool, loop, 2)));

    bh_loop_free(loop);
    printf("%zu worker left behind\n", bh_runtime_close(runtime, 100)); // The log names it.
}
