// The time for one step of a future, from adding it to freeing it, in chains of a given length.
#include "cases.h"

#include <stdlib.h>

enum {
    STEPS = 4000000,
};

static bh_value count_step(bh_value *value, void *user) {
    (void)user;
    ++*(long *)value->pointer;
    return bh_value_take(value);
}

void case_futures(const bench *rig) {
    long length = rig->arguments[0], steps = 0;
    uint64_t start_ns = bh_now_ns();
    for (long chains = STEPS / length; chains; chains--) {
        bh_future *chain = bh_future_value(rig->loop, bh_value_of(&steps, NULL));
        for (long i = 0; i < length; i++)
            chain = bh_future_map(chain, count_step, NULL, NULL);
        bh_future_wait(chain);
    }
    if (steps != STEPS / length * length)
        abort();
    print_figure("ns_a_step", (double)(bh_now_ns() - start_ns) / (double)steps);
}
