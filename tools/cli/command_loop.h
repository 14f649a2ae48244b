#ifndef BH_CLI_COMMAND_LOOP_H
#define BH_CLI_COMMAND_LOOP_H

#include <bulkhead/loop.h>

/// A command's loop, on which SIGINT, SIGTERM and SIGHUP count as interruptions. So does losing the
/// reader of its output, so that it can clean up.
typedef struct {
    bh_loop *loop;
    bh_timer *timer;
    int signal_fd;
    unsigned interruptions;
    /// Runs after each interruption. May be NULL.
    void (*on_interrupt)(unsigned interruptions, void *user);
    void *user;
} command_loop;

/// Fills a zeroed struct. It also lets the process open as many descriptors as the system allows.
bool command_loop_open(command_loop *main_loop, bh_error *error);
void command_loop_close(command_loop *main_loop);

/// Runs the loop until the deadline, an interruption or `bh_loop_stop`.
void command_loop_wait(command_loop *main_loop, uint64_t deadline_ns);

/// Runs the loop for the whole time. False, at once, if there has been an interruption.
bool command_loop_pause(command_loop *main_loop, uint32_t duration_ms);

#endif
