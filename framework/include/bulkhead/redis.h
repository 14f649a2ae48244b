/// Redis behind a pool whose `url` is `redis://user:password@host:port/db`. Each worker has its own
/// connection, and gives up at the call's deadline. Link with `pkg-config bulkhead-clients`.
///
/// A call that fails has one of these as its `error`, or else the socket's own `errno`:
///
///   EREMOTEIO     the server answered with an error
///   EACCES        it refused the URL's user, password or database
///   EHOSTUNREACH  the host has no address
///   ECONNRESET    the server closed the connection, and a write may have taken effect
///   EMSGSIZE      the reply is larger than `max_reply_bytes`
///   EPROTO        the reply is not Redis's protocol
///   EINVAL        the command needs `bh_redis_borrow`, or the pool's `url` is not for Redis
///   ENOTSUP       this build has no Redis client
#ifndef BULKHEAD_REDIS_H
#define BULKHEAD_REDIS_H

#include <bulkhead/future.h>

BH_BEGIN_PUBLIC

/// A command's name, or one of its arguments. It may hold any bytes.
typedef struct {
    const void *bytes;
    size_t size;
} bh_redis_argument;

/// Any thread. The text is borrowed.
bh_redis_argument bh_redis_text(const char *text);

typedef enum {
    BH_REDIS_NIL,
    BH_REDIS_INTEGER,
    BH_REDIS_STRING,
    BH_REDIS_STATUS,
    BH_REDIS_ERROR,
    BH_REDIS_ARRAY,
} bh_redis_type;

/// The value of a command's future. When that fails as BH_FAILED it is a BH_REDIS_ERROR, whose
/// message is for the log and not for clients, or NULL if memory ran out.
typedef struct bh_redis_reply {
    bh_redis_type type;
    int64_t integer;
    const char *bytes; ///< Of a string, a status or an error. It has a terminator after `size`.
    size_t size;
    const struct bh_redis_reply *items; ///< Of an array.
    size_t count;
} bh_redis_reply;

/// Runs a command that is safe to interrupt and to send again. Copies the arguments, of which the
/// first is the command's name. The value is `bh_redis_reply`. A command that would change the
/// connection for later calls, such as SELECT, MULTI or SUBSCRIBE, is refused. Loop thread.
bh_future *bh_redis_read(bh_pool *pool, bh_loop *loop, const bh_redis_argument arguments[],
                         size_t count);

/// The same for a command that may write. It is never sent twice, and once it has started, a client
/// that hangs up does not interrupt it.
bh_future *bh_redis_write(bh_pool *pool, bh_loop *loop, const bh_redis_argument arguments[],
                          size_t count);

struct redisContext;

/// Lends this worker's connection to `use`, as a blocking hiredis context, and returns what `use`
/// does. If there is no connection to be had, it fills `error`, which may be NULL, and returns one
/// of the numbers above.
///
/// When the caller stops waiting, the context's commands fail. That takes the job's cancel hook, so
/// `use` must not arm one, nor borrow again, nor free or reconnect the context. It may leave the
/// connection in any state. `max_reply_bytes` does not limit what it reads. In a task.
int bh_redis_borrow(bh_job *job, int (*use)(struct redisContext *context, void *user), void *user,
                    bh_error *error);

BH_END_PUBLIC

#endif
