// A blocking read that is freed at its deadline, on a connection that each worker keeps.
#include <bulkhead.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

// The far end of this socket pair stands for a server that never answers.
static void *open_connection(bh_job *job, void *user) {
    (void)job, (void)user;
    int *ends = malloc(2 * sizeof *ends);
    if (ends && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0)
        return ends;
    free(ends);
    return NULL;
}

static void close_connection(void *resource, void *user) {
    (void)user;
    int *ends = resource;
    close(ends[0]);
    close(ends[1]);
    free(ends);
}

static const bh_resource connection = {.open = open_connection, .close = close_connection};

static void interrupt(void *fd) {
    shutdown(*(int *)fd, SHUT_RDWR);
}

static int ask(bh_job *job, void *data) {
    (void)data;
    int *fd = bh_job_resource(job, &connection);
    if (!fd || !bh_job_arm(job, interrupt, fd))
        return EIO;
    char reply;
    ssize_t got = read(*fd, &reply, 1);
    if (bh_job_disarm(job) || got != 1)
        bh_job_discard(job, &connection); // The next call gets a fresh one.
    return got == 1 ? 0 : EIO;
}

int main(void) {
    bh_runtime *runtime = bh_runtime_open(NULL, NULL);
    bh_pool_options options = {.name = "vendor", .threads = 1, .timeout_ms = 300};
    bh_pool *pool = bh_runtime_add_pool(runtime, &options, NULL);
    bh_loop *loop = bh_loop_new();
    bh_outcome outcome = bh_future_wait(bh_future_submit(pool, loop, &(bh_task){.work = ask}));
    printf("%s\n", bh_status_name(outcome.status));
    bh_loop_free(loop);
    printf("%zu workers left behind\n", bh_runtime_close(runtime, 5000));
}
