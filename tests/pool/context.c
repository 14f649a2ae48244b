// A request's context on its way to the worker and back.
#include "loop/context.h"
#include "support/test.h"

static const char request_key;
static bh_pool *pool;
static bh_context *request;

static void enter_request(uint32_t timeout_ms) {
    bh_context *root = bh_context_new(&(bh_context_options){
        .deadline_ns = timeout_ms ? bh_now_ns() + timeout_ms * BH_MS : 0, .trace.id = {42}});
    request = bh_context_with(root, &request_key, bh_value_of(strdup("mine"), free));
    bh_context_release(root);
    bh_context_swap(request);
}

static void leave_request(void) {
    bh_context_release(bh_context_swap(NULL));
}

static bool in_the_request(void) {
    const char *value = bh_context_get(bh_context_current(), &request_key);
    const bh_trace *trace = bh_context_trace(bh_context_current());
    return value && strcmp(value, "mine") == 0 && trace && trace->id[0] == 42;
}

static atomic_int sightings;

static int look_in_task(bh_job *job UNUSED, probe *self UNUSED) {
    sightings += in_the_request();
    return 0;
}

static void look_in_callback(probe *self UNUSED) {
    sightings += in_the_request();
}

TEST_ROUNDS(the_trace_and_values_follow_a_call_there_and_back_and_no_further, 2) {
    pool = POOL(.threads = 1);
    enter_request(0);
    probe *call = SUBMIT(pool, .work = look_in_task, .done = look_in_callback, .detached = round);
    leave_request();
    status_of(call);
    ck_assert_int_eq(sightings, 2);
    status_of(SUBMIT(pool, .work = look_in_task, .done = look_in_callback));
    ck_assert_int_eq(sightings, 2);
}

static void look_in_hook(void *call) {
    sightings += in_the_request();
    release(call);
}

static atomic_bool armed;

static int look_after_the_hook(bh_job *job, probe *self) {
    armed = bh_job_arm(job, look_in_hook, self);
    latch_wait(&self->hold);
    return look_in_task(job, self);
}

TEST(the_context_stays_for_the_hook_and_the_task_after_the_caller_has_gone) {
    pool = POOL(.threads = 1);
    enter_request(0);
    probe *call = SUBMIT(pool, .work = look_after_the_hook);
    leave_request();
    WAIT_UNTIL(armed);
    rig_free_loop();
    WAIT_UNTIL(call->frees);
    ck_assert_int_eq(sightings, 2);
}

TEST(work_that_arrives_expired_is_not_started) {
    pool = POOL(.threads = 1);
    enter_request(10);
    clock_advance_ms(10);
    ASSERT_STATUS(submit_quick(pool)->admission, BH_EXPIRED);
    leave_request();
    ck_assert_uint_eq(stats_of(pool).calls[BH_EXPIRED], 1);
}

static uint32_t told_ms;

static int note_time_left(bh_job *job, probe *self UNUSED) {
    told_ms = bh_job_time_left_ms(job);
    return 0;
}

static int call_the_next_tier(bh_job *job UNUSED, probe *self UNUSED) {
    bh_loop *loop = bh_loop_new_private();
    bh_status status = status_of(
        SUBMIT(bh_runtime_pool(rig.runtime, "next"), .work = note_time_left, .loop = loop));
    bh_loop_free(loop);
    return status != BH_OK;
}

TEST(a_call_made_by_a_task_has_only_what_is_left_of_the_requests_time) {
    pool = POOL(.threads = 1);
    POOL(.name = "next", .threads = 1);
    probe *holder = occupy(pool);
    enter_request(300);
    probe *call = SUBMIT(pool, .work = call_the_next_tier);
    leave_request();
    clock_advance_ms(100);
    release(holder);
    ASSERT_STATUS(status_of(call), BH_OK);
    ck_assert_uint_eq(told_ms, 200);
}

TEST(cancelling_a_request_stops_only_what_is_safe_to_stop) {
    pool = POOL(.threads = 2);
    enter_request(0);
    probe *read = started(SUBMIT(pool, .held = true, .idempotent = true)), *write = occupy(pool);
    probe *queued = submit_quick(pool), *detached = SUBMIT(pool, .detached = true);
    bh_context_swap(NULL);
    probe *unrelated = submit_quick(pool);
    bh_context_swap(request);
    bh_context_cancel(request);
    ASSERT_STATUS(submit_quick(pool)->admission, BH_CANCELLED);
    leave_request();
    ASSERT_STATUS(status_of(read), BH_CANCELLED);
    ASSERT_STATUS(status_of(queued), BH_CANCELLED);
    release(write);
    ASSERT_STATUS(status_of(write), BH_OK);
    ASSERT_STATUS(status_of(detached), BH_OK);
    ASSERT_STATUS(status_of(unrelated), BH_OK);
}

TEST(a_detached_task_outlives_its_requests_deadline_and_cancellation) {
    pool = POOL(.threads = 1, .timeout_ms = 500);
    enter_request(10);
    clock_advance_ms(20);
    bh_context_cancel(request);
    probe *call = SUBMIT(pool, .work = note_time_left, .detached = true);
    leave_request();
    ASSERT_STATUS(status_of(call), BH_OK);
    ck_assert_uint_eq(told_ms, 500);
}

static atomic_int values_destroyed;

static void note_destroyed(void *unused UNUSED) {
    values_destroyed++;
}

TEST(detaching_again_and_again_keeps_the_values_and_nothing_else) {
    static char name;
    bh_context *context = bh_context_with(NULL, &name, bh_value_of(&name, note_destroyed));
    long before = blocks_freed();
    for (int i = 0; i < 1000; i++) {
        bh_context *next = bh_context_detach(context);
        bh_context_release(context);
        context = next;
    }
    long freed = blocks_freed() - before;
    ck_assert_int_eq(freed, 999);
    ck_assert_ptr_eq(bh_context_get(context, &name), &name);
    bh_context_release(context);
    ck_assert_int_eq(values_destroyed, 1);
}

static probe *_Atomic foreign;

static void *submit_under_the_request(void *unused UNUSED) {
    bh_loop *loop = bh_loop_new();
    bh_context_swap(request);
    foreign = SUBMIT(pool, .loop = loop);
    bh_context_swap(NULL);
    bh_loop_run(loop);
    bh_loop_free(loop);
    return NULL;
}

TEST(a_call_that_another_thread_queued_for_a_cancelled_request_never_starts) {
    pool = POOL(.threads = 1);
    probe *holder = occupy(pool);
    enter_request(0);
    pthread_t other = thread_start(submit_under_the_request, NULL, 0);
    WAIT_UNTIL(foreign);
    bh_context_cancel(request);
    release(holder);
    pthread_join(other, NULL);
    leave_request();
    ASSERT_STATUS(foreign->result.status, BH_CANCELLED);
    ck_assert_int_eq(foreign->starts, 0);
}

typedef struct {
    int attempts, answers, destroyed;
} story;

static atomic_int strangers;

static void expect_context_of(const story *own) {
    strangers += bh_context_get(bh_context_current(), &request_key) != own;
}

static int fail_twice(bh_job *job UNUSED, void *data) {
    story *own = data;
    expect_context_of(own);
    return ++own->attempts <= 2;
}

static void resubmit(const bh_result *result, void *user) {
    story *own = user;
    expect_context_of(own);
    if (result && result->status == BH_OK)
        own->answers++;
    else
        bh_submit(pool, rig.loop,
                  &(bh_task){.work = fail_twice, .data = own, .done = resubmit, .user = own});
}

static bh_future *attempt(bh_loop *loop, bh_outcome *failure UNUSED, void *own) {
    expect_context_of(own);
    return bh_future_submit(pool, loop, &(bh_task){.work = fail_twice, .data = own});
}

static void answer(void *value UNUSED, void *own) {
    expect_context_of(own);
    ((story *)own)->answers++;
}

static void fall_back_twice(story *own) {
    bh_future *future = attempt(rig.loop, NULL, own);
    for (int i = 0; i < 2; i++)
        future = bh_future_recover(future, attempt, own, NULL);
    bh_future_detach(bh_future_on_success(future, answer, own, NULL));
}

static void end_story(void *own) {
    ((story *)own)->destroyed++;
}

TEST_ROUNDS(every_attempt_fallback_and_callback_sees_its_own_context, 2) {
    static story stories[1000];
    pool = POOL(.threads = 4, .queue = 1000, .timeout_ms = 3600000);
    for (story *own = stories; own < stories + 1000; own++) {
        bh_context_swap(bh_context_with(NULL, &request_key, bh_value_of(own, end_story)));
        if (round == 0)
            resubmit(NULL, own);
        else
            fall_back_twice(own);
        leave_request();
    }
    bh_loop_run(rig.loop);
    int complete = 0;
    for (const story *own = stories; own < stories + 1000; own++)
        complete += own->attempts == 3 && own->answers == 1 && own->destroyed == 1;
    ck_assert_int_eq(complete, 1000);
    ck_assert_int_eq(strangers, 0);
}
