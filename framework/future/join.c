// Combinators with several inputs: all, any and race.
#include "future/future.h"

#include <errno.h>

static void free_values(void *pointer) {
    bh_values *values = pointer;
    for (size_t i = 0; i < values->count; i++)
        bh_value_clear(&values->items[i]);
    free(values);
}

static void accept_all(bh_future *future, bh_future *input) {
    if (input->outcome.status != BH_OK) {
        bh_future_end_as(future, input);
        return;
    }
    bh_values *values = future->outcome.value.pointer;
    values->items[input->index] = bh_value_take(&input->outcome.value);
    if (bh_list_empty(&future->inputs))
        bh_future_end(future);
}

static void accept_any(bh_future *future, bh_future *input) {
    if (input->outcome.status == BH_OK || bh_list_empty(&future->inputs))
        bh_future_end_as(future, input);
}

static bh_future *abandon_inputs(bh_future *const inputs[], size_t count) {
    for (size_t i = 0; i < count; i++)
        bh_future_drop(inputs[i]);
    return bh_future_no_memory();
}

static bh_future *join(bh_loop *loop, const bh_future_kind *kind, bh_future *const inputs[],
                       size_t count) {
    for (size_t i = 0; i < count; i++)
        if (inputs[i] == bh_future_no_memory())
            return abandon_inputs(inputs, count);
    bh_future *future = bh_future_new(loop, kind, sizeof *future);
    if (!future)
        return abandon_inputs(inputs, count);
    for (size_t i = 0; i < count; i++)
        bh_future_consume(future, inputs[i], i);
    return future;
}

bh_future *bh_future_all(bh_loop *loop, bh_future *const inputs[], size_t count) {
    static const bh_future_kind kind = {.accept = accept_all};
    bh_values *values = calloc(1, sizeof *values + count * sizeof(bh_value));
    if (!values)
        return abandon_inputs(inputs, count);
    *values = (bh_values){.count = count, .items = (bh_value *)(values + 1)};
    if (!count)
        return bh_future_value(loop, bh_value_of(values, free_values));
    bh_future *future = join(loop, &kind, inputs, count);
    if (future == bh_future_no_memory())
        free(values);
    else
        future->outcome.value = bh_value_of(values, free_values);
    return future;
}

bh_future *bh_future_any(bh_loop *loop, bh_future *const inputs[], size_t count) {
    static const bh_future_kind kind = {.accept = accept_any};
    return count ? join(loop, &kind, inputs, count) : bh_future_failure(loop, BH_FAILED, EINVAL);
}

bh_future *bh_future_race(bh_loop *loop, bh_future *const inputs[], size_t count) {
    static const bh_future_kind kind = {.accept = bh_future_end_as};
    return count ? join(loop, &kind, inputs, count) : bh_future_failure(loop, BH_FAILED, EINVAL);
}
