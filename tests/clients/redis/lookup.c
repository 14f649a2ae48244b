// Host names. Every lookup in this suite is answered here, so none reaches a name server.
#include "clients/redis/server.h"

#include <netdb.h>

#define NAMED "redis://:" PASSWORD "@store.invalid:%d/3"

__typeof__(getaddrinfo) __real_getaddrinfo, __wrap_getaddrinfo;

static struct {
    atomic_int lookups;
    atomic_bool known;
    latch answer;
} names;

// A known name has two addresses, and the server listens only on the second.
int __wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **found) {
    if (hints->ai_flags & AI_NUMERICHOST)
        return __real_getaddrinfo(host, port, hints, found);
    names.lookups++;
    latch_wait(&names.answer);
    if (!names.known)
        return EAI_NONAME;
    struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    int error = __real_getaddrinfo("127.0.0.2", port, &numeric, found);
    return error ? error : __real_getaddrinfo("127.0.0.1", port, &numeric, &(*found)->ai_next);
}

TEST(an_unknown_name_fails_and_once_known_each_of_its_addresses_is_tried) {
    server_start("");
    OPEN_POOL(server.port, .url = NAMED);
    latch_open(&names.answer);
    expect_error(reading("PING"), EHOSTUNREACH,
                 "cannot find the address of Redis at store.invalid");
    names.known = true;
    clock_advance_ms(1000);
    expect_service();
    ck_assert_int_eq(server.connects, 2);
}

TEST_ROUNDS(a_lookup_that_hangs_holds_no_worker, 2) {
    server_start("");
    OPEN_POOL(server.port, .url = NAMED);
    bh_future *reply = reading("PING");
    WAIT_UNTIL(names.lookups);
    give_up_on(reply, round);
    names.known = true;
    latch_open(&names.answer);
    expect_service();
}
