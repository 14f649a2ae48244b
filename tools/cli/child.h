// One process of a cluster. It cannot outlive us: the kernel kills it when we die, however we do.
#ifndef BH_CLI_CHILD_H
#define BH_CLI_CHILD_H

#include <bulkhead/loop.h>

#include <sys/types.h>

typedef struct child {
    // For the owner to fill.
    void (*on_line)(struct child *process, const char *line);
    void (*on_exit)(struct child *process, int wait_status);

    pid_t pid; ///< Zero unless it is running.
    int exit_fd, output_fd;
    bh_watcher *exit_watcher, *output_watcher;
    size_t buffered;
    char line[2048];
} child;

/// Runs `argv` in `folder`, in a process group of its own, so that Ctrl-C reaches only us.
/// False, with `errno` set, on failure.
bool child_start(child *process, bh_loop *loop, const char *program, char *const argv[],
                 const char *folder);

/// Does nothing unless it is running.
void child_signal(const child *process, int signal_number);

#endif
