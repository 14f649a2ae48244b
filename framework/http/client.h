#ifndef BH_HTTP_CLIENT_H
#define BH_HTTP_CLIENT_H

#include "http/origin.h"

/// A client that shares an origin, and so its addresses. NULL when memory runs out.
bh_http_client *bh_http_client_of(bh_loop *loop, bh_origin *origin, uint32_t max_reply_bytes);

#endif
