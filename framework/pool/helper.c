// A gate's helper thread, and the cancel hooks that it runs. It watches the deadlines of armed jobs
// and the ends of rests, so that hooks and retries are on time even while the caller's loop is
// stalled.
#include "pool/gate.h"

#include "base/thread.h"
#include "pool/group.h"
#include "pool/retries.h"

static void run_hook(bh_gate *gate, bh_job *job) {
    job->hook_state = BH_HOOK_RUNNING;
    pthread_mutex_unlock(&gate->lock);
    bh_context_swap(job->context);
    job->hook(job->hook_user);
    bh_context_swap(NULL);
    pthread_mutex_lock(&gate->lock);
    job->hook_state = BH_HOOK_FIRED;
    pthread_cond_broadcast(&gate->job_changed);
}

static uint64_t next_armed_deadline_ns(const bh_gate *gate) {
    uint64_t earliest_ns = BH_NEVER;
    BH_LIST_EACH (link, &gate->jobs) {
        const bh_job *job = BH_CONTAINER(link, bh_job, link);
        if (job->hook_state == BH_HOOK_ARMED)
            earliest_ns = bh_min(earliest_ns, job->deadline_ns);
    }
    return earliest_ns;
}

static bool no_longer_needed(const bh_gate *gate) {
    return gate->closed && (!gate->workers || gate->swept) &&
           next_armed_deadline_ns(gate) == BH_NEVER;
}

static void keep_appointment(bh_gate *gate) {
    uint64_t now_ns = bh_now_ns();
    bh_gate_enforce_deadlines(gate, now_ns);
    bh_retries_resume(gate, now_ns);
    gate->helper.wake_ns = bh_min(next_armed_deadline_ns(gate), bh_agenda_next_ns(&gate->resting));
    gate->executor->attend(gate->executor);
    pthread_mutex_lock(&gate->lock);
}

static void help(void *argument) {
    bh_gate *gate = argument;
    bh_helper *helper = &gate->helper;
    bh_thread_name(gate->name, "-hook");
    pthread_mutex_lock(&gate->lock);
    for (;;) {
        bh_link *due = bh_list_pop(&helper->due);
        if (due) {
            helper->in_hook = true;
            run_hook(gate, BH_CONTAINER(due, bh_job, hook_link));
            helper->in_hook = false;
        } else if (no_longer_needed(gate)) {
            break;
        } else if (!bh_cond_wait(&helper->wake, &gate->lock, helper->wake_ns)) {
            keep_appointment(gate);
        }
    }
    helper->running = false;
    pthread_mutex_unlock(&gate->lock);
}

// The helper keeps an appointment even if its reason is long gone by then. That wakes it once for
// each timeout period, rather than once for each call.
bool bh_helper_wake_by(bh_pool *pool, uint64_t due_ns) {
    bh_gate *gate = pool->gate;
    bh_helper *helper = &gate->helper;
    if (!helper->running)
        helper->running =
            bh_group_start_thread(gate->group, pool->settings.stack_kb, help, gate) == 0;
    if (due_ns < helper->wake_ns) {
        helper->wake_ns = due_ns;
        pthread_cond_signal(&helper->wake);
    }
    return helper->running;
}

bool bh_job_arm(bh_job *job, void (*hook)(void *user), void *user) {
    if (job->armed)
        bh_misuse(__func__, "was called on a job that is already armed");
    bh_gate *gate = job->pool->gate;
    pthread_mutex_lock(&gate->lock);
    job->armed = !bh_job_cancelled(job) && bh_helper_wake_by(job->pool, job->deadline_ns);
    if (job->armed) {
        job->hook_state = BH_HOOK_ARMED;
        job->hook = hook;
        job->hook_user = user;
    }
    pthread_mutex_unlock(&gate->lock);
    return job->armed;
}

bool bh_job_disarm(bh_job *job) {
    if (!job->armed)
        return false;
    bh_gate *gate = job->pool->gate;
    pthread_mutex_lock(&gate->lock);
    while (job->hook_state == BH_HOOK_RUNNING)
        pthread_cond_wait(&gate->job_changed, &gate->lock);
    bool fired = job->hook_state == BH_HOOK_FIRED;
    bh_list_remove(&job->hook_link);
    job->hook_state = BH_HOOK_NONE;
    pthread_mutex_unlock(&gate->lock);
    job->armed = false;
    return fired;
}
