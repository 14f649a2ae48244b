#include "loop/lag.h"

#include <pthread.h>
#include <string.h>

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static bh_link registry = {&registry, &registry};

void bh_lag_register(bh_lag *lag) {
    pthread_getname_np(pthread_self(), lag->name, sizeof lag->name);
    // The kernel may have cut the name in the middle of a character, and JSON needs valid text.
    for (char *c = lag->name; *c; c++)
        if ((unsigned char)*c > '~')
            *c = '?';
    pthread_mutex_lock(&registry_lock);
    bh_list_append(&registry, &lag->link);
    pthread_mutex_unlock(&registry_lock);
}

void bh_lag_unregister(bh_lag *lag) {
    pthread_mutex_lock(&registry_lock);
    bh_list_remove(&lag->link);
    pthread_mutex_unlock(&registry_lock);
}

void bh_lag_end_turn(bh_lag *lag, uint64_t now_ns) {
    bh_lag_note(lag, now_ns - lag->turn_started_ns);
    uint64_t second = now_ns / BH_SECOND;
    size_t index = second % BH_COUNT(lag->recent);
    if (lag->recent[index].second != second ||
        lag->recent[index].worst_ns < lag->worst_in_turn_ns) {
        lag->recent[index].worst_ns = lag->worst_in_turn_ns;
        lag->recent[index].second = second;
    }
    lag->worst_in_turn_ns = 0;
    atomic_store_explicit(&lag->turn_started_ns, 0, memory_order_release);
}

static bh_lag_sample sample_of(const bh_lag *lag, unsigned seconds) {
    uint64_t started_ns = lag->turn_started_ns;
    uint64_t now_ns = bh_now_ns();
    bh_lag_sample sample = {.blocked_ns = started_ns ? bh_excess(now_ns, started_ns) : 0};
    memcpy(sample.name, lag->name, sizeof sample.name);
    sample.lag_ns = sample.blocked_ns;
    for (size_t i = 0; i < BH_COUNT(lag->recent); i++)
        if (lag->recent[i].second + seconds >= now_ns / BH_SECOND)
            sample.lag_ns = bh_max(sample.lag_ns, lag->recent[i].worst_ns);
    return sample;
}

void bh_lag_each(unsigned seconds, void (*visit)(const bh_lag_sample *sample, void *user),
                 void *user) {
    pthread_mutex_lock(&registry_lock);
    BH_LIST_EACH (link, &registry) {
        bh_lag_sample sample = sample_of(BH_CONTAINER(link, bh_lag, link), seconds);
        visit(&sample, user);
    }
    pthread_mutex_unlock(&registry_lock);
}
