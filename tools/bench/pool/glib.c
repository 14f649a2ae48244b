// GThreadPool with exclusive threads. Completions return on a GAsyncQueue, which is quicker than a
// main context.
#include "workload.h"

#include <glib.h>

static GThreadPool **pools;

static void task(gpointer completions, gpointer user) {
    (void)user;
    workload_task();
    g_async_queue_push(completions, completions);
}

static void call(uint64_t *completed) {
    GAsyncQueue *completions = g_async_queue_new();
    unsigned last_pool = 0;
    for (unsigned i = 0; i < work.in_flight; i++)
        g_thread_pool_push(pools[workload_next_pool(&last_pool)], completions, NULL);
    while (g_async_queue_pop(completions)) {
        workload_count(completed);
        g_thread_pool_push(pools[workload_next_pool(&last_pool)], completions, NULL);
    }
}

int main(int argc, char **argv) {
    workload_read(argc, argv);
    pools = g_malloc_n(work.pools, sizeof(GThreadPool *));
    for (unsigned i = 0; i < work.pools; i++)
        pools[i] = g_thread_pool_new(task, NULL, (gint)work.workers, TRUE, NULL);
    workload_run(call);
}
