// What a program that owns its process does at the start. The core library never does.
#ifndef BH_BASE_PROCESS_H
#define BH_BASE_PROCESS_H

#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

/// Returns a descriptor that SIGTERM, SIGINT and SIGHUP arrive on from now on, or -1.
static inline int bh_take_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

/// The signal that has arrived, or zero.
static inline unsigned bh_read_signal(int signal_fd) {
    struct signalfd_siginfo info;
    return read(signal_fd, &info, sizeof info) == sizeof info ? info.ssi_signo : 0;
}

static inline void bh_raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

#endif
