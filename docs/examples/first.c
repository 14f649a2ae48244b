#include <bulkhead.h>
#include <stdio.h>

static int query(bh_job *job, void *data) { // On a worker, where it may block.
    bh_job_sleep(job, *(unsigned *)data);
    return 0;
}

static void done(const bh_result *result, void *user) { // Back on the caller's thread.
    printf("%u ms query: %s\n", *(unsigned *)user, bh_status_name(result->status));
}

int main(void) {
    bh_error error;
    bh_pool_options options = {.name = "db", .threads = 2, .queue = 1, .timeout_ms = 1000};
    bh_runtime *runtime = bh_runtime_open(NULL, &error); // Or the path of a JSON config.
    bh_pool *db = runtime ? bh_runtime_add_pool(runtime, &options, &error) : NULL;
    if (!db) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    bh_loop *loop = bh_loop_new();
    static unsigned ms[] = {10, 9000, 20, 30};
    for (int i = 0; i < 4; i++) {
        bh_task task = {.work = query, .data = &ms[i], .done = done, .user = &ms[i]};
        if (bh_submit(db, loop, &task) != BH_OK)
            printf("%u ms query: refused, the pool is full\n", ms[i]);
    }
    bh_loop_run(loop);
    bh_loop_free(loop);
    return (int)bh_runtime_close(runtime, 1000);
}
