// Ten times a pool's capacity, offered to a queue of a given size. Tasks take 20 ms on average,
// either exactly or anywhere from 5 to 35, and ignore their deadline of 200 ms.
#include "arrivals.h"
#include "cases.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    THREADS = 8,
    TASK_US = 20000,
    SPREAD_US = 15000,
    CAPACITY = THREADS * 1000000 / TASK_US,
    WARM_UP_MS = 1000,
    MEASURED_MS = 3000,
};

typedef struct {
    const bench *rig;
    bh_pool *pool;
    uint64_t in_time;
    /// Evenly spread, so that capacity is known and not left to chance.
    useconds_t durations_us[101];
    size_t started;
} overload;

static int sleep_a_while(bh_job *job, void *data) {
    (void)job;
    overload *self = data;
    size_t turn = __atomic_fetch_add(&self->started, 37, __ATOMIC_RELAXED);
    return usleep(self->durations_us[turn % 101]);
}

static void done(const bh_result *result, void *user) {
    ((overload *)user)->in_time += result->status == BH_OK;
}

static void arrive(void *user) {
    overload *self = user;
    bh_submit(self->pool, self->rig->loop,
              &(bh_task){.work = sleep_a_while, .data = self, .done = done, .user = self});
}

void case_overload(const bench *rig) {
    static overload self;
    self.rig = rig;
    self.pool = add_pool(rig, (bh_pool_options){.name = "overloaded",
                                                .threads = THREADS,
                                                .queue = (uint32_t)rig->arguments[0],
                                                .timeout_ms = 200});
    for (int i = 0; i < 101; i++)
        self.durations_us[i] =
            (useconds_t)(TASK_US + (rig->arguments[1] ? SPREAD_US * (i - 50) / 50 : 0));
    run_arrivals(rig, UINT64_C(10) * CAPACITY, WARM_UP_MS, arrive, &self);
    self.in_time = 0;
    run_arrivals(rig, UINT64_C(10) * CAPACITY, MEASURED_MS, arrive, &self);
    print_figure("percent_of_capacity",
                 100.0 * (double)self.in_time / (CAPACITY * (MEASURED_MS / 1000.0)));
}
