// A healthy dependency whose calls take 5 ms, beside one whose calls take a given time. Each gets
// 400 calls a second. Bulkhead has 8 threads for each, and libuv 16 for both.
#include "arrivals.h"
#include "cases.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    RATE = 400,
    HEALTHY_MS = 5,
    IN_TIME_MS = 100,
    DURATION_MS = 3000,
    CALLS = RATE * DURATION_MS / 1000,
};

static struct {
    const bench *rig;
    bh_pool *healthy, *neighbour;
    uv_loop_t host;
    size_t submitted;
    uint64_t submitted_ns[CALLS], latency_ns[CALLS];
    uv_work_t requests[CALLS][2];
} trial;

static void sleep_healthily(void) {
    usleep(HEALTHY_MS * 1000);
}

static void sleep_as_neighbour(void) {
    uv_sleep((unsigned)trial.rig->arguments[0]);
}

static void note_success(const uint64_t *submitted_ns) {
    trial.latency_ns[submitted_ns - trial.submitted_ns] = bh_now_ns() - *submitted_ns;
}

static void do_nothing(void *user) {
    (void)user;
}

static void run(const bench *rig, void (*arrive)(void *user)) {
    trial.rig = rig;
    run_arrivals(rig, RATE, DURATION_MS, arrive, NULL);
    run_arrivals(rig, RATE, 2 * IN_TIME_MS, do_nothing, NULL);
    size_t in_time = 0;
    for (size_t i = 0; i < trial.submitted; i++) {
        // A call that has not succeeded has taken at least until now.
        if (!trial.latency_ns[i])
            note_success(&trial.submitted_ns[i]);
        in_time += trial.latency_ns[i] <= IN_TIME_MS * BH_MS;
    }
    print_figure("percent_in_time", 100.0 * (double)in_time / (double)trial.submitted);
    print_figure("p99_ms", percentile_ms(trial.latency_ns, trial.submitted, 0.99));
}

static int task(bh_job *job, void *data) {
    (void)data;
    (bh_job_pool(job) == trial.healthy ? sleep_healthily : sleep_as_neighbour)();
    return 0;
}

static void done(const bh_result *result, void *user) {
    if (result->status == BH_OK)
        note_success(user);
}

static void arrive(void *user) {
    (void)user;
    if (trial.submitted == CALLS)
        return;
    uint64_t *submitted_ns = &trial.submitted_ns[trial.submitted++];
    *submitted_ns = bh_now_ns();
    bh_submit(trial.neighbour, trial.rig->loop, &(bh_task){.work = task});
    bh_submit(trial.healthy, trial.rig->loop,
              &(bh_task){.work = task, .done = done, .user = submitted_ns});
}

void case_neighbour(const bench *rig) {
    trial.healthy = add_pool(rig, (bh_pool_options){.name = "healthy", .threads = 8});
    trial.neighbour = add_pool(rig, (bh_pool_options){.name = "neighbour", .threads = 8});
    run(rig, arrive);
}

static void libuv_task(uv_work_t *request) {
    (request->data ? sleep_healthily : sleep_as_neighbour)();
}

static void libuv_done(uv_work_t *request, int status) {
    (void)status;
    note_success(request->data);
}

static void libuv_arrive(void *user) {
    (void)user;
    if (trial.submitted == CALLS)
        return;
    uv_work_t *requests = trial.requests[trial.submitted];
    uint64_t *submitted_ns = requests[1].data = &trial.submitted_ns[trial.submitted++];
    *submitted_ns = bh_now_ns();
    uv_queue_work(&trial.host, &requests[0], libuv_task, NULL);
    uv_queue_work(&trial.host, &requests[1], libuv_task, libuv_done);
}

static void run_libuv(unsigned events, void *user) {
    (void)events, (void)user;
    uv_run(&trial.host, UV_RUN_NOWAIT);
}

// The same clock drives both, so here it is libuv's loop that is nested in ours.
void case_neighbour_libuv(const bench *rig) {
    setenv("UV_THREADPOOL_SIZE", "16", 1);
    uv_loop_init(&trial.host);
    // libuv fills its epoll set on the first turn that has something to wait for.
    static uv_work_t first;
    first.data = &first;
    uv_queue_work(&trial.host, &first, libuv_task, NULL);
    uv_run(&trial.host, UV_RUN_DEFAULT);
    bh_watcher_new(rig->loop, uv_backend_fd(&trial.host), BH_READABLE, run_libuv, NULL);
    run(rig, libuv_arrive);
}
