#include "support/test.h"

#include "base/thread.h"

void pause_briefly(void) {
    nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

void keep_waiting(uint64_t give_up_ns, const char *condition, const char *file, int line) {
    if (clock_real_ns() > give_up_ns)
        ck_abort_msg("%s:%d: gave up waiting for %s", file, line, condition);
    pause_briefly();
}

void latch_open(latch *gate) {
    pthread_mutex_lock(&gate->lock);
    gate->open = true;
    pthread_cond_broadcast(&gate->opened);
    pthread_mutex_unlock(&gate->lock);
}

void latch_wait(latch *gate) {
    pthread_mutex_lock(&gate->lock);
    while (!gate->open)
        pthread_cond_wait(&gate->opened, &gate->lock);
    pthread_mutex_unlock(&gate->lock);
}

pthread_t thread_start(void *(*main)(void *argument), void *argument, uint32_t stack_kb) {
    pthread_t thread;
    if (bh_thread_start(&thread, stack_kb, main, argument) != 0)
        bh_misuse(__func__, "could not start a thread");
    return thread;
}

void run_on_thread(void *(*main)(void *argument), void *argument) {
    pthread_join(thread_start(main, argument, 0), NULL);
}
