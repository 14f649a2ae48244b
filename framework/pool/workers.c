// The executor that runs calls on threads. All of its state is under the gate's lock.
//
// A worker is running a call, looking for one, or parked. One that is spinning, or has been woken
// or created and has not arrived yet, is looking, and while one looks nobody else is woken.
// Whenever the lock is released with calls waiting, somebody is looking or every thread is in use:
// a worker that takes a call and leaves others behind summons the next worker before it runs its
// own. So a burst costs the caller one wake-up, and still no call waits while a worker sleeps.
//
// The most recently parked worker is woken first. That keeps caches warm, and lets the rest retire.
#include "pool/workers.h"

#include "base/spin.h"
#include "base/thread.h"
#include "pool/group.h"

#include <errno.h>
#include <semaphore.h>
#include <string.h>

/// After a thread could not be created, how long the pool makes do before it tries again.
#define RETRY_CREATION_NS (100 * BH_MS)

typedef struct {
    bh_executor executor;
    bh_gate *gate;
    uint32_t minimum, stack_kb, retiring, looking, last_number;
    bool spinning;
    bh_link parked; ///< The most recent last.
    uint64_t idle_ns, retry_creation_ns;
    int creation_error;
} crew;

typedef struct {
    crew *crew;
    uint32_t number;
    bh_link link, resources;
    sem_t wake;
    bool retired;
    uint64_t parked_ns, last_ran_ns, last_wait_ns;
    /// A loop to wake as soon as the lock is released.
    bh_inbox *asleep;
    bh_job job;
} worker;

static void work(void *argument);

// Called without the lock, for a thread that is already counted.
static int create_worker(crew *team, uint32_t number) {
    bh_gate *gate = team->gate;
    int error = ENOMEM;
    worker *hired = malloc(sizeof *hired);
    if (hired) {
        *hired = (worker){.crew = team, .number = number, .last_ran_ns = BH_NEVER};
        hired->job.resources = &hired->resources;
        bh_list_init(&hired->resources);
        sem_init(&hired->wake, 0, 0);
        error = bh_group_start_thread(gate->group, team->stack_kb, work, hired);
    }
    if (error)
        free(hired);
    return error;
}

// A worker that is retiring may take long to close its resources, so its place is free at once.
static uint32_t serving(const crew *team) {
    return team->gate->workers - team->retiring;
}

static bool may_create(const crew *team) {
    return serving(team) < team->gate->limit &&
           (!team->creation_error || bh_now_ns() >= team->retry_creation_ns);
}

// If the thread cannot be created, returns true with the lock held again.
static bool unlock_and_create(crew *team) {
    bh_gate *gate = team->gate;
    uint32_t number = ++team->last_number;
    gate->workers++;
    pthread_mutex_unlock(&gate->lock);
    int error = create_worker(team, number);
    if (!error)
        return false;
    pthread_mutex_lock(&gate->lock);
    bool first = !team->creation_error;
    team->creation_error = error;
    team->retry_creation_ns = bh_now_ns() + RETRY_CREATION_NS;
    team->looking--;
    gate->workers--;
    gate->runners = serving(team);
    if (first) {
        pthread_mutex_unlock(&gate->lock);
        bh_log(gate->name, "cannot start another worker: %s", strerror(error));
        pthread_mutex_lock(&gate->lock);
    }
    return true;
}

// Every release of the lock by this executor goes through here, which is what keeps `unattended`
// true to the state, and the promise at the top of the file.
static void unlock_and_summon(crew *team) {
    bh_gate *gate = team->gate;
    worker *woken = NULL;
    for (;;) {
        bool any_parked = !bh_list_empty(&team->parked);
        bool unattended = !team->looking && (any_parked || serving(team) < gate->limit);
        // Published before the intake is read. With calls in the queue there is no need to read it.
        if (unattended && !gate->waiting && !gate->unattended)
            gate->unattended = true;
        bool summon = unattended && bh_gate_has_calls(gate) && (any_parked || may_create(team));
        if (gate->unattended != (unattended && !summon))
            gate->unattended = unattended && !summon;
        if (!summon)
            break;
        team->looking++;
        if (any_parked) {
            woken = BH_CONTAINER(team->parked.prev, worker, link);
            bh_list_remove(&woken->link);
            break;
        }
        if (!unlock_and_create(team))
            return;
    }
    pthread_mutex_unlock(&gate->lock);
    if (woken)
        sem_post(&woken->wake);
}

static void unlock(worker *self) {
    unlock_and_summon(self->crew);
    if (self->asleep)
        bh_inbox_wake(self->asleep);
    self->asleep = NULL;
}

static void free_inherited(worker *self) {
    bh_gate *gate = self->crew->gate;
    gate->tidying++;
    unlock(self);
    if (self->job.free_data)
        self->job.free_data(self->job.data);
    bh_context_release(self->job.context);
    pthread_mutex_lock(&gate->lock);
    gate->tidying--;
}

// Returns the time.
static uint64_t run_call(worker *self) {
    bh_gate *gate = self->crew->gate;
    unlock(self);
    int error = bh_job_run(&self->job);
    uint64_t returned_ns = bh_now_ns();
    bool waited = pthread_mutex_trylock(&gate->lock) != 0;
    if (waited)
        pthread_mutex_lock(&gate->lock);
    self->last_ran_ns = bh_excess(returned_ns, self->job.started_ns);
    self->asleep = bh_gate_finish(gate, &self->job, error, returned_ns);
    if (self->job.call)
        return waited ? bh_now_ns() : returned_ns;
    free_inherited(self);
    return bh_now_ns();
}

static bool spin(worker *self) {
    crew *team = self->crew;
    team->spinning = true;
    team->looking++;
    unlock(self);
    bool found = bh_spin_until_set(&team->gate->intake);
    pthread_mutex_lock(&team->gate->lock);
    team->spinning = false;
    team->looking--;
    return found;
}

static void park(worker *self, uint64_t now_ns) {
    crew *team = self->crew;
    self->parked_ns = now_ns;
    bh_list_append(&team->parked, &self->link);
    unlock(self);
    while (sem_wait(&self->wake) != 0) {
    }
    pthread_mutex_lock(&team->gate->lock);
    if (!self->retired)
        team->looking--;
}

// False when the worker is to stop.
static bool find_call(worker *self, uint64_t now_ns) {
    crew *team = self->crew;
    bh_gate *gate = team->gate;
    uint64_t idle_since_ns = now_ns;
    // A shared gate has no intake to watch.
    bool may_spin = !gate->shared && bh_spin_pays(self->last_ran_ns, self->last_wait_ns);
    while (!bh_gate_start(gate, &self->job, now_ns)) {
        if (gate->closed)
            return false;
        if (may_spin && !team->spinning)
            may_spin = spin(self);
        else
            park(self, now_ns);
        if (self->retired)
            return false;
        now_ns = bh_now_ns();
        self->last_wait_ns = now_ns - idle_since_ns;
    }
    return true;
}

static void leave(worker *self) {
    crew *team = self->crew;
    bh_gate *gate = team->gate;
    if (!bh_list_empty(&self->resources)) {
        gate->tidying++;
        unlock(self);
        bh_resources_close(&self->resources);
        pthread_mutex_lock(&gate->lock);
        gate->tidying--;
    }
    gate->workers--;
    team->retiring -= self->retired;
    if (gate->closed)
        pthread_cond_signal(&gate->helper.wake);
    unlock(self);
    sem_destroy(&self->wake);
    free(self);
}

static void work(void *argument) {
    worker *self = argument;
    crew *team = self->crew;
    bh_gate *gate = team->gate;
    char suffix[16];
    snprintf(suffix, sizeof suffix, "-%u", self->number);
    bh_thread_name(gate->name, suffix);
    pthread_mutex_lock(&gate->lock);
    team->looking--;
    team->creation_error = 0;
    gate->runners = gate->limit;
    uint64_t now_ns = bh_now_ns();
    while (find_call(self, now_ns))
        now_ns = run_call(self);
    leave(self);
}

static void attend(bh_executor *executor) {
    unlock_and_summon(BH_CONTAINER(executor, crew, executor));
}

static void tend(bh_executor *executor, uint64_t now_ns) {
    crew *team = BH_CONTAINER(executor, crew, executor);
    bh_gate *gate = team->gate;
    BH_LIST_EACH (link, &team->parked) {
        worker *idle = BH_CONTAINER(link, worker, link);
        if (gate->closed) {
            team->looking++;
        } else if (serving(team) > team->minimum && team->retiring < gate->limit &&
                   now_ns >= idle->parked_ns + team->idle_ns) {
            idle->retired = true;
            team->retiring++;
        } else {
            break;
        }
        bh_list_remove(link);
        sem_post(&idle->wake);
    }
    unlock_and_summon(team);
}

int bh_workers_start(bh_gate *gate, const bh_pool_options *size) {
    crew *team = malloc(sizeof *team);
    if (!team)
        return ENOMEM;
    *team = (crew){.executor = {.attend = attend, .tend = tend},
                   .gate = gate,
                   .minimum = size->min_threads,
                   .stack_kb = size->stack_kb,
                   .idle_ns = size->idle_ms * BH_MS,
                   .looking = size->min_threads,
                   .last_number = size->min_threads};
    bh_list_init(&team->parked);
    gate->executor = &team->executor;
    gate->workers = size->min_threads;
    for (uint32_t started = 0; started < size->min_threads; started++) {
        int error = create_worker(team, started + 1);
        if (error) {
            pthread_mutex_lock(&gate->lock);
            gate->workers -= size->min_threads - started;
            team->looking -= size->min_threads - started;
            pthread_mutex_unlock(&gate->lock);
            return error;
        }
    }
    return 0;
}
