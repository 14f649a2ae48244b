// uv_queue_work. libuv has only one pool, so that gets the threads of all of them.
#include "workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

typedef struct {
    uv_loop_t loop;
    uv_timer_t timer;
    uv_work_t timed; ///< For the timer, and free again unless it has `data`.
    uint64_t *completed;
} caller;

static void task(uv_work_t *request) {
    (void)request;
    workload_task();
}

static void done(uv_work_t *request, int status) {
    (void)status;
    caller *self = request->data;
    workload_count(self->completed);
    if (work.period_ms)
        request->data = NULL;
    else
        uv_queue_work(&self->loop, request, task, done);
}

static void on_timer(uv_timer_t *timer) {
    caller *self = timer->data;
    if (self->timed.data)
        return;
    self->timed.data = self;
    uv_queue_work(&self->loop, &self->timed, task, done);
}

static void call(uint64_t *completed) {
    caller self = {.completed = completed};
    uv_loop_init(&self.loop);
    uv_timer_init(&self.loop, &self.timer);
    self.timer.data = &self;
    if (work.period_ms)
        uv_timer_start(&self.timer, on_timer, work.period_ms, work.period_ms);
    uv_work_t *requests = calloc(work.in_flight, sizeof *requests);
    for (unsigned i = 0; i < work.in_flight; i++) {
        requests[i].data = &self;
        uv_queue_work(&self.loop, &requests[i], task, done);
    }
    uv_run(&self.loop, UV_RUN_DEFAULT);
    free(requests);
}

int main(int argc, char **argv) {
    workload_read(argc, argv);
    char size[16];
    snprintf(size, sizeof size, "%u", work.pools * work.workers);
    setenv("UV_THREADPOOL_SIZE", size, 1);
    workload_run(call);
}
