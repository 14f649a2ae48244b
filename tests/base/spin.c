#include "base/spin.h"
#include "support/test.h"

#include <sched.h>

__typeof__(sched_yield) __real_sched_yield, __wrap_sched_yield;

static uint64_t yield_takes_ms;
static bh_spinner spinner;
static bh_handoff handoff;

int __wrap_sched_yield(void) {
    if (yield_takes_ms)
        clock_advance_ms(yield_takes_ms);
    return __real_sched_yield();
}

static bool spins_after(int calls, uint64_t ran_ns, uint64_t gap_ms) {
    clock_advance_ms(gap_ms);
    for (int i = 0; i < calls; i++)
        bh_spinner_note_call(&spinner, ran_ns);
    bh_spinner_begin_wait(&spinner, bh_now_ns());
    return bh_spinner_willing(&spinner);
}

TEST(a_waiter_spins_only_for_short_tasks_that_come_close_together) {
    clock_hold();
    ck_assert(!spins_after(1, 100, 0));
    ck_assert(spins_after(1, 100, 0));
    ck_assert(!spins_after(1, BH_MS, 0));
    ck_assert(!spins_after(1, 100, 10));
    ck_assert(spins_after(100, 100, 1));
}

TEST(a_spin_ends_by_itself_and_the_same_wait_gets_no_second) {
    clock_hold();
    spins_after(1, 100, 0);
    ck_assert(spins_after(1, 100, 0));
    for (int steps = 0; steps < 100 && bh_spinner_willing(&spinner); steps++)
        ck_assert(!bh_spinner_step(&spinner, &handoff));
    ck_assert(!spins_after(0, 0, 0));
}

TEST(losing_whole_time_slices_earns_a_rest_from_spinning) {
    clock_hold();
    spins_after(1, 100, 0);
    yield_takes_ms = 3;
    int slices_lost = 0;
    for (; slices_lost < 100 && spins_after(100, 100, 0); slices_lost++)
        bh_spinner_step(&spinner, &handoff);
    ck_assert_int_gt(slices_lost, 1);
    ck_assert_int_lt(slices_lost, 5);
    spins_after(1, 100, 1000);
    ck_assert(spins_after(1, 100, 0));
}
