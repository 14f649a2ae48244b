// A call as a future.
#include "future/future.h"

#include "pool/call.h"

#include <string.h>

typedef struct {
    bh_future base;
    bh_pool *pool;
    bh_call *call; ///< Until it is delivered.
} call_future;

static void end(call_future *future, bh_status status, int error) {
    const char *name = bh_pool_settings(future->pool)->name;
    if (status != BH_OK)
        memcpy(future->base.outcome.pool, name, strlen(name) + 1);
    future->call = NULL;
    bh_future_end_with(&future->base, status, error);
}

static void done(const bh_result *result, void *user) {
    call_future *future = user;
    future->base.outcome.value = bh_result_take_data(result);
    future->base.source_ended_ns = future->call->ended_ns;
    future->base.outcome.started = result->started;
    end(future, result->status, result->error);
}

static void stop(bh_future *base) {
    bh_call *call = BH_CONTAINER(base, call_future, base)->call;
    if (!call)
        return;
    call->stub->done = NULL;
    // Cancelling the request has already stopped what is safe to stop. The rest must run on.
    if (!bh_context_cancelled(call->context))
        bh_cancel(base->loop, (bh_ticket){call, call->stub->serial});
}

bh_future *bh_future_submit(bh_pool *pool, bh_loop *loop, const bh_task *task) {
    static const bh_future_kind kind = {.stop = stop};
    call_future *future = bh_future_new(loop, &kind, sizeof *future);
    if (!future) {
        if (task->free_data)
            task->free_data(task->data);
        return bh_future_no_memory();
    }
    bh_ticket ticket;
    bh_task own = *task;
    own.done = done;
    own.user = future;
    own.ticket = &ticket;
    future->pool = pool;
    bh_status status = bh_submit(pool, loop, &own);
    if (status == BH_OK)
        future->call = ticket.call;
    else
        end(future, status, 0);
    return &future->base;
}
