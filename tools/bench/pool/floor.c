// The least that one call at a time can cost: two threads that spin on two flags, and nothing else.
// It shows how far apart the two cores are, which on a virtual machine changes from minute to
// minute.
#include "workload.h"

#include <pthread.h>
#include <stdatomic.h>

static _Alignas(128) _Atomic uint64_t submitted;
static _Alignas(128) _Atomic uint64_t finished;

static void *answer(void *unused) {
    for (uint64_t call = 1; call; call++) {
        while (submitted != call) {
        }
        finished = call;
    }
    return unused;
}

static void ask(uint64_t *completed) {
    pthread_t worker;
    pthread_create(&worker, NULL, answer, NULL);
    for (uint64_t call = 1; call; call++) {
        submitted = call;
        while (finished != call) {
        }
        workload_count(completed);
    }
}

int main(int argc, char **argv) {
    workload_read(argc, argv);
    workload_run(ask);
}
