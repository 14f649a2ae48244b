// Sleepers are woken when the clock jumps and at no other time, because waking them every so often
// would hide a wake-up that the product had lost. Readings are relaxed, so that they give
// ThreadSanitizer no ordering that the product lacks.
#include "support/clock.h"

#include "base/list.h"
#include "base/thread.h"
#include "support/sync.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define PEEK(variable) atomic_load_explicit(&(variable), memory_order_relaxed)

enum {
    MAX_DESCRIPTORS = 65536,
};

__typeof__(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;
__typeof__(close) __real_close, __wrap_close;
__typeof__(pthread_cond_timedwait) __real_pthread_cond_timedwait, __wrap_pthread_cond_timedwait;
__typeof__(timerfd_settime) __real_timerfd_settime, __wrap_timerfd_settime;

typedef struct {
    bh_link link;
    pthread_cond_t *cond;
    uint64_t due_ns;
    bool outdated;
    char name[16];
} sleeper;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t held_ns;   ///< Zero while the clock runs.
static _Atomic uint64_t offset_ns; ///< Wraps around when the clock is behind the real one.
static bh_link sleepers = {&sleepers, &sleepers};
static _Atomic uint64_t timer_due_ns[MAX_DESCRIPTORS];
static int timers_end;

static uint64_t ns_of(const struct timespec *time) {
    return (uint64_t)time->tv_sec * BH_SECOND + (uint64_t)time->tv_nsec;
}

uint64_t clock_real_ns(void) {
    struct timespec now;
    __real_clock_gettime(CLOCK_MONOTONIC, &now);
    return ns_of(&now);
}

static uint64_t now_ns(void) {
    uint64_t held = PEEK(held_ns);
    return held ? held : clock_real_ns() + PEEK(offset_ns);
}

static struct timespec real_time_of(uint64_t due_ns) {
    if (due_ns <= now_ns())
        return bh_timespec(1);
    bool never = PEEK(held_ns) || due_ns >= INT64_MAX;
    return bh_timespec(never ? INT64_MAX : due_ns - PEEK(offset_ns));
}

static int arm(int fd) {
    struct itimerspec setting = {.it_value = real_time_of(timer_due_ns[fd])};
    return __real_timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

static bool wake_outdated_sleepers(void) {
    bool any = false;
    BH_LIST_EACH (link, &sleepers) {
        sleeper *each = BH_CONTAINER(link, sleeper, link);
        if (each->outdated)
            pthread_cond_broadcast(each->cond);
        any |= each->outdated;
    }
    return any;
}

// With the lock held. A sleeper may be listed and not yet asleep, so it is woken until it leaves.
static void announce_jump(uint64_t from_ns) {
    for (int fd = 0; fd < timers_end; fd++)
        if (timer_due_ns[fd] > from_ns)
            arm(fd);
    BH_LIST_EACH (link, &sleepers) {
        sleeper *each = BH_CONTAINER(link, sleeper, link);
        each->outdated |= !held_ns || each->due_ns <= held_ns;
    }
    while (wake_outdated_sleepers()) {
        pthread_mutex_unlock(&lock);
        pause_briefly();
        pthread_mutex_lock(&lock);
    }
}

static void advance(uint64_t duration_ns) {
    pthread_mutex_lock(&lock);
    uint64_t from_ns = now_ns();
    atomic_fetch_add(held_ns ? &held_ns : &offset_ns, duration_ns);
    announce_jump(from_ns);
    pthread_mutex_unlock(&lock);
}

void clock_advance_ms(uint64_t duration_ms) {
    advance(duration_ms * BH_MS);
}

void clock_hold(void) {
    held_ns = (now_ns() / BH_SECOND + 1) * BH_SECOND;
}

void clock_release(void) {
    pthread_mutex_lock(&lock);
    uint64_t from_ns = held_ns;
    if (from_ns) {
        offset_ns = from_ns - clock_real_ns();
        held_ns = 0;
        announce_jump(from_ns);
    }
    pthread_mutex_unlock(&lock);
}

bool clock_has_sleeper(const char *thread_name) {
    bool found = false;
    pthread_mutex_lock(&lock);
    BH_LIST_EACH (link, &sleepers) {
        const sleeper *each = BH_CONTAINER(link, sleeper, link);
        found |= each->due_ns > now_ns() && strcmp(each->name, thread_name) == 0;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock != CLOCK_MONOTONIC)
        return __real_clock_gettime(clock, time);
    *time = bh_timespec(now_ns());
    return 0;
}

int __wrap_pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                                  const struct timespec *due) {
    sleeper self = {.cond = cond, .due_ns = ns_of(due)};
    prctl(PR_GET_NAME, self.name);
    pthread_mutex_lock(&lock);
    struct timespec real_due = real_time_of(self.due_ns);
    bh_list_append(&sleepers, &self.link);
    pthread_mutex_unlock(&lock);
    int error = __real_pthread_cond_timedwait(cond, mutex, &real_due);
    pthread_mutex_lock(&lock);
    bh_list_remove(&self.link);
    pthread_mutex_unlock(&lock);
    return error;
}

int __wrap_timerfd_settime(int fd, int flags, const struct itimerspec *setting,
                           struct itimerspec *old) {
    if (flags != TFD_TIMER_ABSTIME || old || fd < 0 || fd >= MAX_DESCRIPTORS)
        bh_misuse("timerfd_settime", "was used in a way that the tests' clock cannot follow");
    pthread_mutex_lock(&lock);
    timer_due_ns[fd] = ns_of(&setting->it_value);
    timers_end = fd < timers_end ? timers_end : fd + 1;
    int result = arm(fd);
    pthread_mutex_unlock(&lock);
    return result;
}

int __wrap_close(int fd) {
    if (fd >= 0 && fd < MAX_DESCRIPTORS && PEEK(timer_due_ns[fd])) {
        pthread_mutex_lock(&lock);
        timer_due_ns[fd] = 0;
        pthread_mutex_unlock(&lock);
    }
    return __real_close(fd);
}
