#include "base/spin.h"

#include <sched.h>

enum {
    SHORT_TASK_NS = 5000,
    /// The most time between calls. It allows for both sides sleeping, as they do before this
    /// starts.
    DENSE_NS = 60000,
    YIELDS = 20,
    /// For a lone call, whose answer can come from another core sooner than a yield returns.
    POLL_NS = 2000,
    SKIPS_AFTER_A_VAIN_POLL = 32,
    /// About as long as a sender takes to send as many calls again.
    GATHER_NS_PER_CALL = 100,
    MAX_GATHER_NS = 10000,
    LONG_YIELD_NS = 700000,
    REST_PER_LONG_YIELD = 30,
    /// Lets the odd long yield pass, as a noisy machine has them with no busy neighbour.
    REST_FORGIVEN_NS = 200000000,
};

void bh_spinner_begin_wait(bh_spinner *spinner, uint64_t now_ns) {
    if (!spinner->calls)
        return;
    bool pays = spinner->last_ran_ns < SHORT_TASK_NS && now_ns >= spinner->rest_until_ns &&
                now_ns - spinner->last_wait_began_ns < (uint64_t)DENSE_NS * spinner->calls;
    spinner->yields_left = pays ? YIELDS : 0;
    // A stream of calls is better left to gather, as each look takes a cache line from the sender.
    spinner->poll_first = spinner->calls == 1 && !spinner->polls_to_skip;
    spinner->polls_to_skip -= spinner->polls_to_skip > 0;
    spinner->last_wait_began_ns = now_ns;
    spinner->look_from_ns =
        now_ns + bh_min((uint64_t)spinner->calls * GATHER_NS_PER_CALL, MAX_GATHER_NS);
    spinner->calls = 0;
}

static bool poll_briefly(bh_spinner *spinner, bh_handoff *handoff) {
    spinner->poll_first = false;
    for (int looks = 1; looks < POLL_NS; looks++) {
        if (bh_handoff_has_items(handoff))
            return true;
        if (looks % 16 == 0 && bh_now_ns() >= spinner->last_wait_began_ns + POLL_NS)
            break;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
    }
    spinner->polls_to_skip = SKIPS_AFTER_A_VAIN_POLL;
    return false;
}

bool bh_spinner_step(bh_spinner *spinner, bh_handoff *handoff) {
    if (spinner->poll_first && poll_briefly(spinner, handoff))
        return true;
    uint64_t before_ns = bh_now_ns();
    sched_yield();
    uint64_t now_ns = bh_now_ns();
    spinner->yields_left--;
    if (now_ns - before_ns > LONG_YIELD_NS) {
        spinner->yields_left = 0;
        spinner->rest_until_ns =
            bh_max(spinner->rest_until_ns, bh_excess(now_ns, REST_FORGIVEN_NS)) +
            bh_min(now_ns - before_ns, 10 * BH_MS) * REST_PER_LONG_YIELD;
    }
    return now_ns >= spinner->look_from_ns && bh_handoff_has_items(handoff);
}
