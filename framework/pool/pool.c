#include "pool/pool.h"

#include <string.h>

typedef struct bh_attached {
    struct bh_attached *next;
    const bh_attachment *kind;
    void *attachment;
} attached;

bh_pool *bh_pool_new(const bh_pool_options *settings, bh_gate *gate, bh_group *group) {
    bh_pool *pool = aligned_alloc(_Alignof(bh_pool), sizeof *pool);
    if (!pool)
        return NULL;
    *pool = (bh_pool){.settings = *settings, .gate = gate, .group = group, .references = 1};
    pool->ledger.breaker =
        bh_breaker_of(settings->breaker.failure_ratio, settings->breaker.min_calls,
                      settings->breaker.window_ms * BH_MS, settings->breaker.open_ms * BH_MS);
    pool->ledger.budget = bh_budget_of(settings->retry.budget_ratio);
    pool->ledger.rate = bh_rate_of(settings->rate_limit.per_second, settings->rate_limit.burst);
    static atomic_uint made;
    pool->number = made++;
    pool->settings.name = strdup(settings->name);
    pool->settings.url = settings->url ? strdup(settings->url) : NULL;
    pool->settings.ca_file = settings->ca_file ? strdup(settings->ca_file) : NULL;
    if (pool->settings.name && (pool->settings.url || !settings->url) &&
        (pool->settings.ca_file || !settings->ca_file))
        return pool;
    bh_pool_free(pool);
    return NULL;
}

static void free_attached(attached *entry) {
    entry->kind->close(entry->attachment);
    free(entry);
}

void bh_pool_free(bh_pool *pool) {
    for (attached *entry = pool->attachments, *next; entry; entry = next) {
        next = entry->next;
        free_attached(entry);
    }
    free((char *)pool->settings.name);
    free((char *)pool->settings.url);
    free((char *)pool->settings.ca_file);
    free(pool);
}

const bh_pool_options *bh_pool_settings(const bh_pool *pool) {
    return &pool->settings;
}

static void *find_attached(const attached *entry, const bh_attachment *kind) {
    while (entry && entry->kind != kind)
        entry = entry->next;
    return entry ? entry->attachment : NULL;
}

void *bh_pool_attachment(bh_pool *pool, const bh_attachment *kind) {
    attached *first = pool->attachments;
    void *found = find_attached(first, kind);
    if (found)
        return found;
    attached *entry = malloc(sizeof *entry);
    void *attachment = entry ? kind->open(pool) : NULL;
    if (!attachment) {
        free(entry);
        return NULL;
    }
    *entry = (attached){.next = first, .kind = kind, .attachment = attachment};
    while (!atomic_compare_exchange_strong(&pool->attachments, &entry->next, entry)) {
        found = find_attached(entry->next, kind);
        if (found) {
            free_attached(entry);
            return found;
        }
    }
    return attachment;
}

void bh_pool_intercept(bh_pool *pool, int (*before)(bh_job *job)) {
    pool->before = before;
}
