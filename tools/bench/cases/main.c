#include "cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name;
    void (*run)(const bench *rig);
} cases[] = {
    {"rejected", case_rejected},
    {"timeouts", case_timeouts},
    {"memory", case_queued_memory},
    {"futures", case_futures},
    {"overload", case_overload},
    {"neighbour", case_neighbour},
    {"neighbour-libuv", case_neighbour_libuv},
};

bh_pool *add_pool(const bench *rig, bh_pool_options options) {
    bh_pool *pool = bh_runtime_add_pool(rig->runtime, &options, NULL);
    if (!pool)
        abort();
    return pool;
}

void print_figure(const char *name, double value) {
    printf("%s %.6f\n", name, value);
}

static int compare(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

double percentile_ms(uint64_t *samples_ns, size_t count, double fraction) {
    qsort(samples_ns, count, sizeof *samples_ns, compare);
    return (double)samples_ns[(size_t)(fraction * (double)(count - 1))] / BH_MS;
}

int main(int argc, char **argv) {
    long arguments[4] = {0};
    for (int i = 2; i < argc && i < 6; i++)
        arguments[i - 2] = strtol(argv[i], NULL, 10);
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run(&(bench){bh_runtime_open(NULL, NULL), bh_loop_new(), arguments});
            // Some cases leave workers hanging on purpose.
            fflush(stdout);
            _exit(0);
        }
    }
    fprintf(stderr, "usage: %s CASE [NUMBER...]\n", argv[0]);
    return 2;
}
