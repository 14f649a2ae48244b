// Blocking until a future ends.
#include "future/future.h"

bh_outcome bh_future_wait(bh_future *future) {
    bh_future_check_unconsumed(future, __func__);
    bh_outcome outcome;
    bool stopped = false;
    bh_loop *loop = future->loop;
    while (!bh_future_poll(future, &outcome))
        stopped |= !bh_loop_run_until(loop, &future->ended, __func__);
    // A request to stop was meant for `bh_loop_run`, so it stands.
    if (stopped)
        loop->stopping = true;
    return outcome;
}

static void stop_loop(void *loop) {
    bh_loop_stop(loop);
}

typedef struct {
    bh_alarm alarm;
    bh_loop *loop;
} deadline_watch;

static void stop_waiting(bh_alarm *alarm) {
    BH_CONTAINER(alarm, deadline_watch, alarm)->loop->stopping = true;
}

bh_outcome bh_job_wait(bh_job *job, bh_future *future) {
    bh_future_check_unconsumed(future, __func__);
    bh_outcome outcome;
    if (bh_future_poll(future, &outcome))
        return outcome;
    bh_loop *loop = future->loop;
    // The alarm keeps the deadline even if there is no helper thread to run the hook.
    deadline_watch watch = {.alarm.ring = stop_waiting, .loop = loop};
    if (bh_job_deadline_ns(job) != BH_NEVER)
        bh_alarm_set(loop, &watch.alarm, bh_job_deadline_ns(job));
    bool waiting = bh_job_arm(job, stop_loop, loop) || !bh_job_cancelled(job);
    while (waiting)
        waiting = !bh_loop_run_until(loop, &future->ended, __func__) && !bh_job_cancelled(job);
    bh_job_disarm(job);
    bh_alarm_clear(&watch.alarm);
    loop->stopping = false;
    if (bh_future_poll(future, &outcome))
        return outcome;
    bh_future_drop(future);
    return (bh_outcome){.status = BH_CANCELLED, .started = true};
}
