#ifndef BH_SERVICE_THREADED_H
#define BH_SERVICE_THREADED_H

#include "service/router.h"

/// Like `bh_router_handle`, but each handler runs on a thread of the request pool.
bh_future *bh_threaded_handle(bh_loop *loop, bh_message *message, bh_value *keep, void *router);

#endif
