#include "monitor/subscribers.h"

#include "loop/loop.h"

enum {
    MAX_UNDELIVERED = 1024,
};

/// The subscriber holds one reference, the monitor one, and each event on its way one.
struct bh_subscription {
    atomic_uint references;
    bh_link link;    ///< The monitor's.
    uint64_t missed; ///< The monitor's.
    bh_tenant tenant;
    /// Held while an event is sent, so that none is sent to a loop that has let go.
    pthread_mutex_t lock;
    bh_loop *_Atomic loop;
    void (*callback)(const bh_event *event, void *user);
    void *user;
};

typedef struct {
    bh_letter letter;
    bh_subscription *subscription;
    bh_event event;
} notice;

static void release(bh_subscription *subscription) {
    if (--subscription->references)
        return;
    pthread_mutex_destroy(&subscription->lock);
    free(subscription);
}

void bh_unsubscribe(bh_subscription *subscription) {
    if (!subscription)
        return;
    bh_loop_check_thread(subscription->loop, __func__);
    pthread_mutex_lock(&subscription->lock);
    subscription->loop = NULL;
    pthread_mutex_unlock(&subscription->lock);
    bh_list_remove(&subscription->tenant.link);
    release(subscription);
}

static void evict(bh_tenant *tenant) {
    bh_unsubscribe(BH_CONTAINER(tenant, bh_subscription, tenant));
}

static void forget_ended(bh_link *subscribers) {
    BH_LIST_EACH (link, subscribers) {
        bh_subscription *subscription = BH_CONTAINER(link, bh_subscription, link);
        if (!subscription->loop) {
            bh_list_remove(link);
            release(subscription);
        }
    }
}

bh_subscription *bh_subscribers_add(bh_link *subscribers, bh_loop *loop,
                                    void (*callback)(const bh_event *event, void *user),
                                    void *user) {
    bh_loop_check_thread(loop, "bh_runtime_subscribe");
    forget_ended(subscribers);
    bh_subscription *subscription = malloc(sizeof *subscription);
    if (!subscription)
        return NULL;
    *subscription = (bh_subscription){.references = 2,
                                      .tenant.evict = evict,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .loop = loop,
                                      .callback = callback,
                                      .user = user};
    bh_list_append(&loop->handles, &subscription->tenant.link);
    bh_list_append(subscribers, &subscription->link);
    return subscription;
}

static void open_notice(bh_letter *letter) {
    notice *opened = BH_CONTAINER(letter, notice, letter);
    bh_subscription *subscription = opened->subscription;
    if (subscription->loop)
        subscription->callback(&opened->event, subscription->user);
    release(subscription);
    free(opened);
}

static void tell(bh_subscription *subscription, const bh_event *event) {
    pthread_mutex_lock(&subscription->lock);
    bool has_room = subscription->loop && subscription->references < 2 + MAX_UNDELIVERED;
    notice *sent = has_room ? malloc(sizeof *sent) : NULL;
    if (sent) {
        *sent = (notice){.letter.open = open_notice, .subscription = subscription, .event = *event};
        sent->event.missed = subscription->missed;
        subscription->references++;
        bh_inbox_send(&subscription->loop->inbox, &sent->letter);
    }
    subscription->missed = sent ? 0 : subscription->missed + 1;
    pthread_mutex_unlock(&subscription->lock);
}

void bh_subscribers_tell(bh_link *subscribers, const bh_event *event) {
    BH_LIST_EACH (link, subscribers)
        tell(BH_CONTAINER(link, bh_subscription, link), event);
}

void bh_subscribers_clear(bh_link *subscribers) {
    for (bh_link *link; (link = bh_list_pop(subscribers));)
        release(BH_CONTAINER(link, bh_subscription, link));
}
