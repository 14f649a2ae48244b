// A programmer's mistake aborts with a sentence that names it.
#include "support/test.h"

static bh_loop *loop;
static bh_pool *pool;
static bh_timer *timer;
static bh_future *future;
static bh_context *context;
static bh_runtime *runtime;
static bh_job *_Atomic escaped_job;

static int do_nothing(bh_job *job UNUSED, void *data UNUSED) {
    return 0;
}

static void run_task(int (*work)(bh_job *job, void *data)) {
    bh_submit(pool, loop, &(bh_task){.work = work});
    bh_loop_run(loop);
}

static void submit(void) {
    run_task(do_nothing);
}

static void run(void) {
    bh_loop_run(loop);
}

static void dispatch(void) {
    bh_loop_dispatch(loop);
}

static void free_loop(void) {
    bh_loop_free(loop);
}

static void cancel(void) {
    bh_cancel(loop, (bh_ticket){0});
}

static void start_timer(void) {
    bh_timer_start(timer, 1);
}

static void drop_future(void) {
    bh_future_drop(future);
}

static void wait_for_future(void) {
    bh_future_wait(future);
}

static void cancel_context(void) {
    bh_context_cancel(context);
}

static void subscribe(void) {
    bh_runtime_subscribe(runtime, loop, NULL, NULL);
}

static void close_runtime(void) {
    bh_runtime_close(runtime, 0);
}

static void submit_no_work(void) {
    run_task(NULL);
}

static void cancel_on_another_loop(void) {
    bh_ticket ticket;
    bh_submit(pool, loop, &(bh_task){.work = do_nothing, .ticket = &ticket});
    bh_cancel(bh_loop_new(), ticket);
}

static void consume_twice(void) {
    bh_future_race(loop, (bh_future *[]){future, future}, 2);
}

static void mix_loops(void) {
    bh_future_race(bh_loop_new(), &future, 1);
}

static void fail_with_success(void) {
    bh_future_failure(loop, BH_OK, 0);
}

static void ignore(void *unused UNUSED) {
}

static void arm_twice(void) {
    bh_job_arm(escaped_job, ignore, NULL);
    bh_job_arm(escaped_job, ignore, NULL);
}

static void *take_resource(void *unused UNUSED) {
    static const bh_resource kind;
    return bh_job_resource(escaped_job, &kind);
}

static void lend_the_job(void) {
    run_on_thread(take_resource, NULL);
}

typedef enum {
    ON_THE_LOOPS_THREAD,
    IN_A_CALLBACK,
    IN_A_TASK,
} place;

#define NOT_THE_OWNER " was called on a thread that does not own the "
#define NESTED " was called from one of the same loop's callbacks"

static const struct {
    void (*commit)(void);
    place where;
    const char *sentence;
} mistakes[] = {
    {submit, IN_A_TASK, "bulkhead: bh_submit" NOT_THE_OWNER "loop\n"},
    {run, IN_A_TASK, "bh_loop_run" NOT_THE_OWNER "loop"},
    {dispatch, IN_A_TASK, "bh_loop_dispatch" NOT_THE_OWNER "loop"},
    {free_loop, IN_A_TASK, "bh_loop_free" NOT_THE_OWNER "loop"},
    {cancel, IN_A_TASK, "bh_cancel" NOT_THE_OWNER "loop"},
    {start_timer, IN_A_TASK, "bh_timer_start" NOT_THE_OWNER "loop"},
    {subscribe, IN_A_TASK, "bh_runtime_subscribe" NOT_THE_OWNER "loop"},
    {drop_future, IN_A_TASK, "bh_future_drop" NOT_THE_OWNER "future's loop"},
    {wait_for_future, IN_A_TASK, "bh_future_wait" NOT_THE_OWNER "future's loop"},
    {cancel_context, IN_A_TASK, "bh_context_cancel was called on a thread that did not make"},
    {close_runtime, IN_A_TASK, "bh_runtime_close was called from one of the runtime's own tasks"},
    {arm_twice, IN_A_TASK, "bh_job_arm was called on a job that is already armed"},
    {lend_the_job, IN_A_TASK, "bh_job_resource was called outside the job's task"},
    {run, IN_A_CALLBACK, "bh_loop_run" NESTED},
    {dispatch, IN_A_CALLBACK, "bh_loop_dispatch" NESTED},
    {free_loop, IN_A_CALLBACK, "bh_loop_free" NESTED},
    {wait_for_future, IN_A_CALLBACK, "bh_future_wait" NESTED},
    {submit_no_work, ON_THE_LOOPS_THREAD, "bh_submit needs a pool, a loop and a task"},
    {cancel_on_another_loop, ON_THE_LOOPS_THREAD, "bh_cancel was given a ticket from another loop"},
    {consume_twice, ON_THE_LOOPS_THREAD, "a future that already has a consumer"},
    {mix_loops, ON_THE_LOOPS_THREAD, "futures of different loops"},
    {fail_with_success, ON_THE_LOOPS_THREAD, "bh_future_failure was given BH_OK"},
};

static int chosen;

static void commit_in_callback(void *unused UNUSED) {
    mistakes[chosen].commit();
    _Exit(EXIT_SUCCESS);
}

static int commit_in_task(bh_job *job, void *data) {
    escaped_job = job;
    commit_in_callback(data);
    return 0;
}

static void set_up_and_commit(void) {
    runtime = bh_runtime_open(NULL, NULL);
    pool =
        bh_runtime_add_pool(runtime, &(bh_pool_options){.name = "db", .timeout_ms = 3600000}, NULL);
    loop = bh_loop_new();
    timer = bh_timer_new(loop, ignore, NULL);
    future = bh_future_delay(loop, 3600000);
    context = bh_context_new(NULL);
    if (mistakes[chosen].where == IN_A_TASK) {
        run_task(commit_in_task);
    } else if (mistakes[chosen].where == IN_A_CALLBACK) {
        bh_loop_post(loop, commit_in_callback, NULL);
        run();
    } else {
        mistakes[chosen].commit();
    }
}

TEST_EACH(a_mistake_aborts_with_a_sentence_that_names_it, mistakes) {
    chosen = round;
    assert_aborts(set_up_and_commit, mistakes[round].sentence);
}
