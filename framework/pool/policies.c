#include "pool/policies.h"

bh_status bh_policies_check(bh_pool *pool, uint64_t now_ns) {
    bh_ledger *ledger = &pool->ledger;
    // A probe whose caller's loop is stalled must not keep the next one waiting.
    if (ledger->breaker.probing && now_ns >= ledger->probe_deadline_ns)
        bh_gate_enforce_deadlines(pool->gate, now_ns);
    if (!bh_breaker_allows(&ledger->breaker, now_ns))
        return BH_CIRCUIT_OPEN;
    if (!pool->settings.rate_limit.enabled || bh_rate_allows(&ledger->rate, now_ns))
        return BH_OK;
    ledger->over_rate++;
    return BH_REJECTED;
}

void bh_policies_admit(bh_call *call) {
    bh_ledger *ledger = &call->pool->ledger;
    call->probe = bh_breaker_admit(&ledger->breaker);
    if (call->probe)
        ledger->probe_deadline_ns = call->deadline_ns;
    if (call->pool->settings.rate_limit.enabled)
        bh_rate_spend(&ledger->rate);
}

void bh_policies_update_gate(bh_pool *pool) {
    bh_gate *gate = pool->gate;
    gate->checks_each_call = pool->ledger.breaker.open || pool->settings.rate_limit.enabled;
    gate->watermark = 0;
}
