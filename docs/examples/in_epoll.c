// The loop inside an epoll loop, level-triggered and then edge-triggered. Each time one call
// completes, and one times out.
#include <bulkhead.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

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

// One dispatch for each event is enough with EPOLLET too: what it leaves makes a new edge.
static void run(bh_loop *loop, uint32_t events) {
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = events, .data.ptr = loop};
    epoll_ctl(epoll, EPOLL_CTL_ADD, bh_loop_fd(loop), &event);
    while (bh_loop_pending(loop))
        if (epoll_wait(epoll, &event, 1, -1) == 1)
            bh_loop_dispatch(event.data.ptr);
    close(epoll);
}

int main(void) {
    bh_runtime *runtime = bh_runtime_open(NULL, NULL);
    bh_pool_options options = {.name = "db", .timeout_ms = 500};
    bh_pool *pool = bh_runtime_add_pool(runtime, &options, NULL);
    bh_loop *loop = bh_loop_new();

    puts("level-triggered");
    submit_queries(pool, loop);
    run(loop, EPOLLIN);

    puts("edge-triggered");
    submit_queries(pool, loop);
    run(loop, EPOLLIN | EPOLLET);

    bh_loop_free(loop);
    return (int)bh_runtime_close(runtime, 1000);
}
