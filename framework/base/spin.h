// Waiting without sleeping, for as long as that pays.
//
// Sleeping and being woken costs several microseconds on each side. A waiter spins instead only
// while its tasks are short and come close together, and only for a bounded number of yields. It is
// the yields that are counted, and not the time, because one that lets another thread work wastes
// little.
//
// A thread that yields gives up the favour that the scheduler shows to one that is woken. Beside a
// thread that never sleeps it may then wait a whole time slice, so a long yield earns a rest from
// spinning, which keeps such waits to a small share of the time.
#ifndef BH_BASE_SPIN_H
#define BH_BASE_SPIN_H

#include "base/handoff.h"

/// Zeroed, it does not spin.
typedef struct {
    uint64_t last_ran_ns, last_wait_began_ns, rest_until_ns, look_from_ns;
    uint32_t calls;       ///< Handled since the last wait began.
    uint32_t yields_left; ///< In this wait.
    uint32_t polls_to_skip;
    bool poll_first;
} bh_spinner;

static inline void bh_spinner_note_call(bh_spinner *spinner, uint64_t ran_ns) {
    spinner->last_ran_ns = ran_ns;
    spinner->calls++;
}

/// The waiter has run out of work. Decides whether this wait spins, unless it is still the last
/// one.
void bh_spinner_begin_wait(bh_spinner *spinner, uint64_t now_ns);

static inline bool bh_spinner_willing(const bh_spinner *spinner) {
    return spinner->yields_left > 0;
}

/// Waits a moment, for a spinner that is willing. True if there are items by then.
bool bh_spinner_step(bh_spinner *spinner, bh_handoff *handoff);

#endif
