#include "support/test.h"

enum {
    MAX_PROBES = 4096,
};

test_rig rig;

static probe probes[MAX_PROBES];
static atomic_int probe_count, start_count;

bh_loop *rig_open_loop(void) {
    clock_hold();
    rig.loop = bh_loop_new();
    ck_assert_ptr_nonnull(rig.loop);
    return rig.loop;
}

void rig_open(const char *config) {
    rig_open_loop();
    bh_error error = {""};
    rig.runtime =
        bh_runtime_open(json_file(config ? config : "{'monitor': {'log': false}}"), &error);
    ck_assert_msg(rig.runtime, "%s", error.message);
}

bh_pool *rig_add_pool(bh_pool_options options) {
    if (!rig.runtime)
        rig_open(NULL);
    if (!options.name)
        options.name = "db";
    bh_error error = {""};
    bh_pool *pool = bh_runtime_add_pool(rig.runtime, &options, &error);
    ck_assert_msg(pool, "%s", error.message);
    return pool;
}

size_t rig_close_runtime(uint32_t grace_ms) {
    clock_release();
    size_t left_behind = bh_runtime_close(rig.runtime, grace_ms);
    rig.runtime = NULL;
    return left_behind;
}

void rig_free_loop(void) {
    bh_loop_free(rig.loop);
    rig.loop = NULL;
}

static const char *fault_of(const probe *call) {
    bool accepted = call->admission == BH_OK;
    bh_status status = call->result.status;
    bool has_data = status == BH_OK || status == BH_FAILED;
    if (call->dones != accepted || call->misdelivered)
        return "was not delivered once, on its loop's thread, exactly if accepted";
    if (call->frees != 1 || call->freed_early)
        return "was not freed once, after its task and its callback";
    if ((uint32_t)call->starts > (accepted ? call->result.attempts : 0) ||
        (call->starts && !call->result.started))
        return "ran when it should not have";
    if (accepted && call->result.data != (has_data ? call : NULL))
        return "had the wrong data in its result";
    return NULL;
}

void rig_close(void) {
    for (int i = 0; i < probe_count; i++)
        release(&probes[i]);
    rig_free_loop();
    ck_assert_uint_eq(rig_close_runtime(PATIENCE_S * 1000), 0);
    for (int i = 0; i < probe_count; i++) {
        WAIT_UNTIL(probes[i].frees);
        if (fault_of(&probes[i]))
            ck_abort_msg("probe %d %s", i, fault_of(&probes[i]));
    }
}

bh_pool_stats stats_of(const bh_pool *pool) {
    bh_pool_stats stats;
    if (!bh_runtime_pool_stats(rig.runtime, bh_pool_settings(pool)->name, &stats))
        ck_abort_msg("the pool is not the rig's");
    return stats;
}

void pass_seconds(int seconds) {
    for (; seconds > 0; seconds--) {
        clock_advance_ms(1000);
        WAIT_UNTIL(clock_has_sleeper("bh-monitor"));
    }
}

static int work(bh_job *job, void *data) {
    probe *call = data;
    call->worker = pthread_self();
    call->place = ++start_count;
    call->starts++;
    int error = call->plan.work ? call->plan.work(job, call) : 0;
    if (call->plan.held)
        latch_wait(&call->hold);
    if (call->plan.takes_ms)
        clock_advance_ms(call->plan.takes_ms);
    call->returns++;
    return error ? error : call->plan.error;
}

static void done(const bh_result *result, void *user) {
    probe *call = user;
    call->result = *result;
    call->misdelivered = call->frees || !pthread_equal(call->caller, pthread_self());
    if (call->plan.done)
        call->plan.done(call);
    if (call->awaited)
        bh_loop_stop(call->plan.loop);
    call->dones++;
}

static void free_data(void *data) {
    probe *call = data;
    call->freed_early = call->starts != call->returns;
    call->frees++;
}

probe *probe_submit(bh_pool *pool, probe_plan plan) {
    int index = probe_count++;
    if (index >= MAX_PROBES)
        bh_misuse(__func__, "has run out of probes");
    probe *call = &probes[index];
    call->plan = plan;
    call->plan.loop = plan.loop ? plan.loop : rig.loop;
    call->caller = pthread_self();
    call->admission = bh_submit(pool, call->plan.loop,
                                &(bh_task){.work = work,
                                           .data = call,
                                           .free_data = free_data,
                                           .done = done,
                                           .user = call,
                                           .timeout_ms = plan.timeout_ms,
                                           .ticket = &call->ticket,
                                           .idempotent = plan.idempotent,
                                           .detached = plan.detached});
    return call;
}

probe *submit_quick(bh_pool *pool) {
    return SUBMIT(pool, .held = false);
}

probe *started(probe *call) {
    ASSERT_STATUS(call->admission, BH_OK);
    WAIT_UNTIL(call->starts);
    return call;
}

probe *occupy(bh_pool *pool) {
    return started(SUBMIT(pool, .held = true));
}

void release(probe *call) {
    latch_open(&call->hold);
}

bh_status status_of(probe *call) {
    if (call->admission != BH_OK)
        return call->admission;
    call->awaited = true;
    while (!call->dones)
        bh_loop_run(call->plan.loop);
    return call->result.status;
}

int count_free_slots(bh_pool *pool) {
    int first = probe_count, accepted = 0;
    while (SUBMIT(pool, .held = true)->admission == BH_OK)
        accepted++;
    for (int i = first + accepted; i >= first; i--) {
        bh_cancel(rig.loop, probes[i].ticket);
        release(&probes[i]);
    }
    return accepted;
}
