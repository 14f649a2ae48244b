// The loop inside libevent's: one call completes, and one times out.
#include <bulkhead.h>
#include <event2/event.h>
#include <stdio.h>

static int query(bh_job *job, void *duration_ms) {
    bh_job_sleep(job, *(unsigned *)duration_ms);
    return 0;
}

static void done(const bh_result *result, void *duration_ms) {
    printf("%u ms query: %s\n", *(unsigned *)duration_ms, bh_status_name(result->status));
}

static void submit_queries(bh_pool *pool, bh_loop *loop) {
    static unsigned ms[] = {10, 60000};
    for (int i = 0; i < 2; i++) {
        bh_task task = {.work = query, .data = &ms[i], .done = done, .user = &ms[i]};
        if (bh_submit(pool, loop, &task) != BH_OK)
            printf("%u ms query: refused\n", ms[i]);
    }
}

static struct event_base *base;

static void dispatch(evutil_socket_t fd, short events, void *loop) {
    (void)fd, (void)events;
    bh_loop_dispatch(loop);
    if (!bh_loop_pending(loop)) // A server would keep running.
        event_base_loopbreak(base);
}

int main(void) {
    bh_runtime *runtime = bh_runtime_open(NULL, NULL);
    bh_pool_options options = {.name = "db", .timeout_ms = 500};
    bh_pool *pool = bh_runtime_add_pool(runtime, &options, NULL);
    bh_loop *loop = bh_loop_new();

    base = event_base_new();
    struct event *watcher = event_new(base, bh_loop_fd(loop), EV_READ | EV_PERSIST, dispatch, loop);
    event_add(watcher, NULL);

    submit_queries(pool, loop);
    event_base_dispatch(base);

    event_free(watcher);
    event_base_free(base);
    bh_loop_free(loop);
    return (int)bh_runtime_close(runtime, 1000);
}
