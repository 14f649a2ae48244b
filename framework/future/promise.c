// A promise has two holders: its future, and whoever completes it. Completing it sends it to the
// loop as a letter, under a lock that the future also takes when it goes away, so the letter is
// sent only to a loop that is sure to open it.
#include "future/future.h"

typedef struct {
    bh_future base;
    bh_promise *promise;
    bh_tenant tenant;
    void (*on_cancel)(void *user);
    void *cancel_user;
} promised_future;

struct bh_promise {
    bh_letter letter;
    atomic_uint holders;
    pthread_mutex_t lock;
    promised_future *future; ///< NULL once it has gone.
    bool sent;
    uint64_t completed_ns;
    bh_outcome outcome;
};

static void release(bh_promise *promise) {
    if (--promise->holders)
        return;
    bh_value_clear(&promise->outcome.value);
    pthread_mutex_destroy(&promise->lock);
    free(promise);
}

static void stop(bh_future *base) {
    promised_future *future = BH_CONTAINER(base, promised_future, base);
    bh_promise *promise = future->promise;
    pthread_mutex_lock(&promise->lock);
    promise->future = NULL;
    bool completed = promise->sent;
    pthread_mutex_unlock(&promise->lock);
    bh_list_remove(&future->tenant.link);
    base->loop->holds--;
    if (!completed && future->on_cancel)
        future->on_cancel(future->cancel_user);
    release(promise);
}

static void evict(bh_tenant *tenant) {
    promised_future *future = BH_CONTAINER(tenant, promised_future, tenant);
    pthread_mutex_lock(&future->promise->lock);
    bool completed = future->promise->sent;
    pthread_mutex_unlock(&future->promise->lock);
    if (!completed)
        bh_future_end_with(&future->base, BH_CANCELLED, 0);
}

static void open_letter(bh_letter *letter) {
    bh_promise *promise = BH_CONTAINER(letter, bh_promise, letter);
    promised_future *future = promise->future;
    if (future) {
        future->base.outcome = promise->outcome;
        future->base.source_ended_ns = promise->completed_ns;
        bh_value_take(&promise->outcome.value);
        bh_future_end(&future->base);
    }
    release(promise);
}

bh_future *bh_future_promise(bh_loop *loop, bh_promise **promise) {
    static const bh_future_kind kind = {.stop = stop};
    bh_promise *made = malloc(sizeof *made);
    promised_future *future = made ? bh_future_new(loop, &kind, sizeof *future) : NULL;
    if (!future) {
        free(made);
        *promise = NULL;
        return bh_future_no_memory();
    }
    *made = (bh_promise){.letter.open = open_letter,
                         .holders = 2,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .future = future};
    *promise = future->promise = made;
    future->tenant.evict = evict;
    bh_list_append(&loop->waiters, &future->tenant.link);
    loop->holds++;
    return &future->base;
}

void bh_promise_complete(bh_promise *promise, const bh_outcome *outcome) {
    if (!promise) {
        bh_value value = outcome->value;
        bh_value_clear(&value);
        return;
    }
    promise->outcome = *outcome;
    promise->completed_ns = bh_now_ns();
    pthread_mutex_lock(&promise->lock);
    bh_inbox *inbox = promise->future ? &promise->future->base.loop->inbox : NULL;
    promise->sent = inbox != NULL;
    bool asleep = inbox && bh_inbox_push(inbox, &promise->letter);
    // The loop may open the letter at once, but takes this lock before it lets the promise go.
    pthread_mutex_unlock(&promise->lock);
    if (asleep)
        bh_inbox_wake(inbox);
    if (!inbox)
        release(promise);
}

void bh_promise_resolve(bh_promise *promise, bh_value value) {
    bh_promise_complete(promise, &(bh_outcome){.value = value});
}

void bh_promise_fail(bh_promise *promise, bh_status status, int error) {
    if (status == BH_OK)
        bh_misuse(__func__, "was given BH_OK");
    bh_promise_complete(promise, &(bh_outcome){.status = status,
                                               .error = error,
                                               .started = bh_status_implies_started(status)});
}

void bh_promise_on_cancel(bh_promise *promise, void (*callback)(void *user), void *user) {
    if (!promise || !promise->future)
        return;
    promise->future->on_cancel = callback;
    promise->future->cancel_user = user;
}
