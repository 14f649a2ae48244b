#include "arrivals.h"

typedef struct {
    bh_loop *loop;
    bh_timer *timer;
    uint64_t next_ns, gap_ns, end_ns;
    void (*arrive)(void *user);
    void *user;
    bool finished;
} arrivals;

static void on_time(void *user) {
    arrivals *self = user;
    for (uint64_t now_ns = bh_now_ns(); self->next_ns <= now_ns; self->next_ns += self->gap_ns)
        self->arrive(self->user);
    self->finished = self->next_ns >= self->end_ns;
    if (!self->finished)
        bh_timer_start_at(self->timer, self->next_ns);
    else
        bh_loop_stop(self->loop);
}

void run_arrivals(const bench *rig, uint64_t rate, uint32_t duration_ms, void (*arrive)(void *user),
                  void *user) {
    uint64_t now_ns = bh_now_ns();
    arrivals self = {.loop = rig->loop,
                     .next_ns = now_ns,
                     .gap_ns = BH_SECOND / rate,
                     .end_ns = now_ns + duration_ms * BH_MS,
                     .arrive = arrive,
                     .user = user};
    self.timer = bh_timer_new(rig->loop, on_time, &self);
    bh_timer_start_at(self.timer, now_ns);
    run_loop(rig, &self.finished);
    bh_timer_free(self.timer);
}
