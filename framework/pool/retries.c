#include "pool/retries.h"

#include "base/random.h"

bool bh_retries_plan(bh_gate *gate, bh_job *job, uint64_t now_ns) {
    bh_call *call = job->call;
    bh_pool *pool = job->pool;
    bh_ledger *ledger = &pool->ledger;
    if (call->attempts >= pool->settings.retry.attempts || !job->repeatable || gate->closed ||
        ledger->breaker.open || bh_context_cancelled(call->context))
        return false;
    uint64_t seed = now_ns + ledger->attempts;
    uint64_t due_ns = now_ns + bh_backoff_ns(pool->settings.retry.backoff_ms * BH_MS,
                                             call->attempts, bh_random(&seed));
    if (due_ns >= call->deadline_ns)
        return false;
    if (!bh_budget_spend(&ledger->budget, now_ns)) {
        ledger->over_budget++;
        return false;
    }
    if (!job->host && !bh_helper_wake_by(pool, due_ns))
        return false;
    if (!call->retried) {
        call->first_submitted_ns = call->submitted_ns;
        call->first_started_ns = call->started_ns;
        call->retried = true;
    }
    call->state = BH_CALL_RESTING;
    call->expiry = (bh_entry){.due_ns = due_ns};
    if (!job->host)
        bh_agenda_add(&gate->resting, &call->expiry, due_ns);
    return true;
}

void bh_retries_give_up(bh_call *call, bh_status status, uint64_t now_ns) {
    bh_list_remove(&call->expiry.link);
    bh_gate_end_unstarted(call, status, now_ns);
}

void bh_retries_resume(bh_gate *gate, uint64_t now_ns) {
    for (bh_entry *due; (due = bh_agenda_pop(&gate->resting, gate->closed ? INT64_MAX : now_ns));) {
        bh_call *call = BH_CONTAINER(due, bh_call, expiry);
        call->submitted_ns = now_ns;
        if (now_ns >= call->deadline_ns || bh_gate_queue(gate, call) != BH_OK)
            bh_retries_give_up(call, BH_FAILED, now_ns);
    }
}
