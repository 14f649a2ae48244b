// The executor of the threaded model: a call runs in place, on the thread of the job that submitted
// it, and in that job's slot.
#include "pool/policies.h"
#include "pool/retries.h"

#include "base/thread.h"

// Checked under the lock, so that a cancellation either is seen here or finds the guest.
static bh_status check(bh_gate *gate, bh_call *call) {
    if (gate->closed)
        return BH_CLOSED;
    if (bh_context_cancelled(call->context))
        return BH_CANCELLED;
    if (call->submitted_ns >= call->deadline_ns)
        return BH_EXPIRED;
    return bh_policies_check(call->pool, call->submitted_ns);
}

static void run_attempt(bh_gate *gate, bh_call *call, bh_job *host) {
    bh_job job = {.host = host, .resources = host->resources};
    bh_policies_admit(call);
    bh_histogram_record(&call->pool->ledger.queue_wait, 0);
    bh_gate_begin(gate, call, &job, call->submitted_ns);
    host->guest = &job;
    pthread_mutex_unlock(&gate->lock);
    int error = bh_job_run(&job);
    uint64_t now_ns = bh_now_ns();
    pthread_mutex_lock(&gate->lock);
    host->guest = NULL;
    bh_inbox *asleep = bh_gate_finish(gate, &job, error, now_ns);
    if (asleep)
        bh_inbox_wake(asleep);
}

static void rest(bh_gate *gate, bh_call *call, bh_job *host) {
    host->sleeping = true;
    while (!gate->closed && !bh_context_cancelled(call->context) &&
           bh_cond_wait(&gate->job_changed, &gate->lock, call->expiry.due_ns)) {
    }
    host->sleeping = false;
    call->submitted_ns = bh_now_ns();
}

// The call's loop is this thread's, so the call stays put even after it has ended.
static void run_attempts(bh_gate *gate, bh_call *call, bh_job *host) {
    run_attempt(gate, call, host);
    while (call->state == BH_CALL_RESTING) {
        rest(gate, call, host);
        bh_status status = check(gate, call);
        if (status == BH_OK)
            run_attempt(gate, call, host);
        else
            bh_retries_give_up(call, status == BH_CANCELLED ? status : BH_FAILED,
                               call->submitted_ns);
    }
}

bh_status bh_gate_run_as_guest(bh_call *call, bh_job *host) {
    bh_gate *gate = call->pool->gate;
    pthread_mutex_lock(&gate->lock);
    bh_status status = check(gate, call);
    if (status == BH_OK) {
        bh_ledger_accept(call->pool, call->submitted_ns);
        run_attempts(gate, call, host);
    } else {
        bh_ledger_refuse(call->pool, status, call->submitted_ns);
    }
    pthread_mutex_unlock(&gate->lock);
    return status;
}
