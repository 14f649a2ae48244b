// Combinators with one input and a function of the user's.
#include "future/future.h"

typedef struct {
    bh_future base;
    union {
        bh_value (*map)(bh_value *value, void *user);
        bh_future *(*flat_map)(bh_loop *loop, bh_value *value, void *user);
        bh_future *(*recover)(bh_loop *loop, bh_outcome *failure, void *user);
        void (*transform)(bh_outcome *outcome, void *user);
        void (*on_success)(void *value, void *user);
        void (*on_failure)(const bh_outcome *failure, void *user);
        void (*timing)(uint64_t elapsed_ns, const bh_outcome *outcome, void *user);
    };
    uint64_t started_ns;
} step_future;

static step_future *step_of(bh_future *future) {
    return BH_CONTAINER(future, step_future, base);
}

static bool succeeded(const bh_future *input) {
    return input->outcome.status == BH_OK;
}

static void accept_map(bh_future *future, bh_future *input) {
    if (!succeeded(input)) {
        bh_future_end_as(future, input);
        return;
    }
    future->outcome.value = step_of(future)->map(&input->outcome.value, future->user);
    bh_future_end(future);
}

static void accept_flat_map(bh_future *future, bh_future *input) {
    if (succeeded(input))
        bh_future_become(
            future, step_of(future)->flat_map(future->loop, &input->outcome.value, future->user));
    else
        bh_future_end_as(future, input);
}

static void accept_recover(bh_future *future, bh_future *input) {
    bh_future *next = succeeded(input)
                          ? NULL
                          : step_of(future)->recover(future->loop, &input->outcome, future->user);
    if (next)
        bh_future_become(future, next);
    else
        bh_future_end_as(future, input);
}

static void accept_transform(bh_future *future, bh_future *input) {
    step_of(future)->transform(&input->outcome, future->user);
    bh_future_end_as(future, input);
}

static void accept_on_success(bh_future *future, bh_future *input) {
    if (succeeded(input))
        step_of(future)->on_success(input->outcome.value.pointer, future->user);
    bh_future_end_as(future, input);
}

static void accept_on_failure(bh_future *future, bh_future *input) {
    if (!succeeded(input))
        step_of(future)->on_failure(&input->outcome, future->user);
    bh_future_end_as(future, input);
}

static void accept_timing(bh_future *future, bh_future *input) {
    step_future *step = step_of(future);
    step->timing(bh_now_ns() - step->started_ns, &input->outcome, future->user);
    bh_future_end_as(future, input);
}

// The body of each function below. `name` is both the member of the union and the `accept_` suffix.
#define ADD_STEP(name, function)                                                              \
    static const bh_future_kind kind = {.accept = accept_##name};                             \
    step_future *added = bh_future_after(input, &kind, sizeof(step_future), user, free_user); \
    if (!added)                                                                               \
        return bh_future_no_memory();                                                         \
    added->name = (function)

bh_future *bh_future_map(bh_future *input, bh_value (*step)(bh_value *value, void *user),
                         void *user, void (*free_user)(void *user)) {
    ADD_STEP(map, step);
    return &added->base;
}

bh_future *bh_future_flat_map(bh_future *input,
                              bh_future *(*step)(bh_loop *loop, bh_value *value, void *user),
                              void *user, void (*free_user)(void *user)) {
    ADD_STEP(flat_map, step);
    return &added->base;
}

bh_future *bh_future_recover(bh_future *input,
                             bh_future *(*step)(bh_loop *loop, bh_outcome *failure, void *user),
                             void *user, void (*free_user)(void *user)) {
    ADD_STEP(recover, step);
    return &added->base;
}

bh_future *bh_future_transform(bh_future *input, void (*step)(bh_outcome *outcome, void *user),
                               void *user, void (*free_user)(void *user)) {
    ADD_STEP(transform, step);
    return &added->base;
}

bh_future *bh_future_on_success(bh_future *input, void (*callback)(void *value, void *user),
                                void *user, void (*free_user)(void *user)) {
    ADD_STEP(on_success, callback);
    return &added->base;
}

bh_future *bh_future_on_failure(bh_future *input,
                                void (*callback)(const bh_outcome *failure, void *user), void *user,
                                void (*free_user)(void *user)) {
    ADD_STEP(on_failure, callback);
    return &added->base;
}

bh_future *bh_future_timing(bh_future *input,
                            void (*callback)(uint64_t elapsed_ns, const bh_outcome *outcome,
                                             void *user),
                            void *user, void (*free_user)(void *user)) {
    ADD_STEP(timing, callback);
    added->started_ns = bh_now_ns();
    return &added->base;
}
