// A pool whose one worker hangs: the cost of a rejection, of a queued call, and of many timeouts.
#include "cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    uint64_t *late_ns;
    size_t count, expected;
    uint64_t due_ns;
    bool finished;
} lateness;

static int hang(bh_job *job, void *data) {
    (void)job, (void)data;
    return pause();
}

static void submit_many(const bench *rig, bh_pool *pool, bh_task task, long count,
                        bh_status expected) {
    task.work = hang;
    for (long i = 0; i < count; i++)
        if (bh_submit(pool, rig->loop, &task) != expected)
            abort();
}

static bh_pool *add_queue(const bench *rig, long size) {
    return add_pool(
        rig, (bh_pool_options){
                 .name = "full", .threads = 1, .queue = (uint32_t)size, .timeout_ms = 60000});
}

void case_rejected(const bench *rig) {
    const long count = 5000000;
    bh_pool *pool = add_queue(rig, 64);
    submit_many(rig, pool, (bh_task){0}, 65, BH_OK);
    uint64_t start_ns = bh_now_ns();
    submit_many(rig, pool, (bh_task){0}, count, BH_REJECTED);
    print_figure("cpu_us", (double)(bh_now_ns() - start_ns) / 1000 / (double)count);
}

static long resident_bytes(void) {
    char text[128];
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(text, sizeof text, file))
        abort();
    fclose(file);
    char *second;
    strtol(text, &second, 10);
    return strtol(second, NULL, 10) * sysconf(_SC_PAGESIZE);
}

void case_queued_memory(const bench *rig) {
    long count = rig->arguments[0];
    bh_pool *pool = add_queue(rig, count);
    long before = resident_bytes();
    submit_many(rig, pool, (bh_task){0}, count, BH_OK);
    print_figure("bytes", (double)(resident_bytes() - before) / (double)count);
}

static void note_lateness(const bh_result *result, void *user) {
    lateness *all = user;
    uint64_t now_ns = bh_now_ns();
    if (now_ns < all->due_ns || (result->status != BH_EXPIRED && result->status != BH_TIMED_OUT))
        abort();
    all->late_ns[all->count++] = now_ns - all->due_ns;
    all->finished = all->count == all->expected;
}

// They share a request's deadline, so all are due in the same nanosecond.
void case_timeouts(const bench *rig) {
    long count = rig->arguments[0];
    bh_pool *pool = add_queue(rig, count);
    lateness all = {.expected = (size_t)count,
                    .late_ns = calloc((size_t)count, sizeof(uint64_t)),
                    .due_ns = bh_now_ns() + 300 * BH_MS};
    bh_context_swap(bh_context_new(&(bh_context_options){.deadline_ns = all.due_ns}));
    submit_many(rig, pool, (bh_task){.done = note_lateness, .user = &all}, count, BH_OK);
    run_loop(rig, &all.finished);
    double p99_ms = percentile_ms(all.late_ns, all.count, 0.99);
    print_figure("p99_late_ms", p99_ms);
    print_figure("ns_each", p99_ms * BH_MS / (double)count);
    free(all.late_ns);
}
