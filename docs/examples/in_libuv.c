// The loop inside libuv's: one call completes, and one times out.
#define _POSIX_C_SOURCE 200809L // For uv.h.
#include <bulkhead.h>
#include <stdio.h>
#include <uv.h>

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

static void dispatch(uv_poll_t *watcher, int status, int events) {
    (void)status, (void)events;
    bh_loop_dispatch(watcher->data);
    if (!bh_loop_pending(watcher->data)) // A server would keep watching.
        uv_close((uv_handle_t *)watcher, NULL);
}

int main(void) {
    bh_runtime *runtime = bh_runtime_open(NULL, NULL);
    bh_pool_options options = {.name = "db", .timeout_ms = 500};
    bh_pool *pool = bh_runtime_add_pool(runtime, &options, NULL);
    bh_loop *loop = bh_loop_new();

    uv_poll_t watcher;
    uv_poll_init(uv_default_loop(), &watcher, bh_loop_fd(loop));
    watcher.data = loop;
    uv_poll_start(&watcher, UV_READABLE, dispatch);

    submit_queries(pool, loop);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);

    uv_loop_close(uv_default_loop());
    bh_loop_free(loop);
    return (int)bh_runtime_close(runtime, 1000);
}
