#include "command_loop.h"

#include "base/process.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static bool interrupts(const command_loop *self, unsigned number) {
    // A blocked signal arrives even if it is ignored, as SIGHUP is under nohup.
    struct sigaction action;
    if (number == SIGHUP && sigaction(SIGHUP, NULL, &action) == 0)
        return action.sa_handler != SIG_IGN;
    // Ctrl-C ends the reader of a pipe too, and that is not a second request to stop.
    return number == SIGPIPE ? !self->interruptions : number != 0;
}

static void on_signal(unsigned events, void *user) {
    (void)events;
    command_loop *self = user;
    if (!interrupts(self, bh_read_signal(self->signal_fd)))
        return;
    self->interruptions++;
    if (self->on_interrupt)
        self->on_interrupt(self->interruptions, self->user);
    bh_loop_stop(self->loop);
}

static void stop(void *loop) {
    bh_loop_stop(loop);
}

static int take_signals(void) {
    int fd = bh_take_signals();
    sigset_t signals;
    pthread_sigmask(SIG_BLOCK, NULL, &signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return fd < 0 ? fd : signalfd(fd, &signals, 0);
}

bool command_loop_open(command_loop *main_loop, bh_error *error) {
    bh_raise_descriptor_limit();
    main_loop->signal_fd = take_signals();
    main_loop->loop = main_loop->signal_fd >= 0 ? bh_loop_new() : NULL;
    if (main_loop->loop)
        main_loop->timer = bh_timer_new(main_loop->loop, stop, main_loop->loop);
    return (main_loop->timer && bh_watcher_new(main_loop->loop, main_loop->signal_fd, BH_READABLE,
                                               on_signal, main_loop)) ||
           bh_error_set(error, "cannot start an event loop: %s", strerror(errno));
}

void command_loop_close(command_loop *main_loop) {
    bh_loop_free(main_loop->loop);
    close(main_loop->signal_fd);
}

void command_loop_wait(command_loop *main_loop, uint64_t deadline_ns) {
    bh_timer_start_at(main_loop->timer, deadline_ns);
    bh_loop_run(main_loop->loop);
    bh_timer_stop(main_loop->timer);
}

bool command_loop_pause(command_loop *main_loop, uint32_t duration_ms) {
    uint64_t until_ns = bh_now_ns() + duration_ms * BH_MS;
    while (!main_loop->interruptions && bh_now_ns() < until_ns)
        command_loop_wait(main_loop, until_ns);
    return !main_loop->interruptions;
}
