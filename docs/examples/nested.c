// The loop inside another. Any loop that can watch a descriptor will do; this one is poll.
#include <bulkhead.h>
#include <poll.h>
#include <stdio.h>

static int square(bh_job *job, void *data) {
    (void)job;
    int *number = data;
    *number *= *number;
    return 0;
}

static void done(const bh_result *result, void *user) {
    (void)user;
    if (result->status == BH_OK)
        printf("%d\n", *(int *)result->data);
}

int main(void) {
    bh_runtime *runtime = bh_runtime_open(NULL, NULL);
    bh_pool *pool = bh_runtime_add_pool(runtime, &(bh_pool_options){.name = "maths"}, NULL);
    bh_loop *loop = bh_loop_new();
    static int number = 12;
    bh_submit(pool, loop, &(bh_task){.work = square, .data = &number, .done = done});

    struct pollfd watched = {.fd = bh_loop_fd(loop), .events = POLLIN};
    while (bh_loop_pending(loop))
        if (poll(&watched, 1, -1) == 1)
            bh_loop_dispatch(loop);

    bh_loop_free(loop);
    bh_runtime_close(runtime, 1000);
}
