// One socket serves every loop. SO_REUSEPORT would save a hand-over for each connection, but it
// lets a second service bind the same port unnoticed, and drops waiting connections on a drain.
#include "http/message.h"
#include "http/server.h"
#include "http/wire.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ACCEPTS_PER_TURN = 64,
    BACKLOG = 4096,
    /// How long to leave connections waiting when descriptors or memory have run out.
    PAUSE_MS = 50,
};

struct bh_http_listener {
    int fd;
    bh_loop *loop;
    bh_watcher *watcher;
    bh_timer *resume;
    bool starved;
    bh_http_server *const *servers;
    size_t count, next;
    char address[NI_MAXHOST + NI_MAXSERV + 3];
};

typedef struct {
    bh_http_server *server;
    int fd;
} handover;

static void adopt(void *user) {
    BH_AUTO_FREE handover *given = user;
    bh_session_open(given->server, given->fd);
}

static void turn_away(bh_http_server *server, int fd) {
    server->counters[BH_HTTP_CONNECTIONS_REFUSED]++;
    bh_message *reply = bh_message_problem(503, "rejected", "too many connections");
    char storage[512];
    bh_buffer out = BH_BUFFER_IN(storage);
    if (bh_message_sound(reply)) {
        bh_write_reply_head(&out, reply, &(bh_reply_terms){.closing = true});
        bh_buffer_add(&out, reply->body.bytes, reply->body.size);
        send(fd, out.bytes, out.size, MSG_NOSIGNAL);
        // Closing on an unread request would send a reset in place of the end of the stream.
        shutdown(fd, SHUT_WR);
        recv(fd, NULL, 1 << 20, MSG_TRUNC);
    }
    bh_buffer_clear(&out);
    bh_message_release(reply);
    close(fd);
}

static bool has_room(const bh_http_listener *listener) {
    uint64_t open = 0;
    for (size_t i = 0; i < listener->count; i++)
        open += listener->servers[i]->counters[BH_HTTP_CONNECTIONS];
    return open < listener->servers[0]->options.limits.max_connections;
}

static void deal(bh_http_listener *listener, int fd) {
    bh_http_server *server = listener->servers[listener->next++ % listener->count];
    if (!has_room(listener)) {
        turn_away(server, fd);
        return;
    }
    server->counters[BH_HTTP_CONNECTIONS]++;
    if (server->loop == listener->loop) {
        bh_session_open(server, fd);
        return;
    }
    handover *given = malloc(sizeof *given);
    if (given)
        *given = (handover){server, fd};
    if (!given || !bh_loop_post(server->loop, adopt, given)) {
        free(given);
        server->counters[BH_HTTP_CONNECTIONS]--;
        turn_away(server, fd);
    }
}

// Returns the errno that ended it, or zero.
static int accept_some(bh_http_listener *listener, int limit) {
    for (int i = 0; i < limit; i++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            return errno;
        deal(listener, fd);
    }
    return 0;
}

static void on_connection(unsigned events, void *user) {
    (void)events;
    bh_http_listener *listener = user;
    int error = accept_some(listener, ACCEPTS_PER_TURN);
    bool starved = error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM;
    if (starved && !listener->starved)
        bh_log(listener->address, "cannot accept connections for now: %s", strerror(error));
    listener->starved = starved;
    if (starved) {
        bh_watcher_set(listener->watcher, 0);
        bh_timer_start(listener->resume, PAUSE_MS);
    }
}

static void on_resume(void *user) {
    bh_http_listener *listener = user;
    bh_watcher_set(listener->watcher, BH_READABLE);
}

// Accepted sockets inherit TCP_NODELAY.
static bool bind_to(bh_http_listener *listener, const struct addrinfo *address) {
    int fd = listener->fd =
        socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int on = 1;
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, BACKLOG) != 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    snprintf(listener->address, sizeof listener->address,
             address->ai_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    listener->resume = bh_timer_new(listener->loop, on_resume, listener);
    if (listener->resume)
        listener->watcher =
            bh_watcher_new(listener->loop, fd, BH_READABLE, on_connection, listener);
    return listener->watcher != NULL;
}

bh_http_listener *bh_http_listen(bh_loop *loop, const char *address,
                                 bh_http_server *const servers[], size_t count, bh_error *error) {
    BH_AUTO_FREE bh_url *parts = bh_address_parse(address, error);
    if (!parts)
        return NULL;
    struct addrinfo *found;
    int lookup = getaddrinfo(parts->host, parts->port,
                             &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (lookup != 0) {
        bh_error_set(error, "cannot listen on %s: %s", address, gai_strerror(lookup));
        return NULL;
    }
    bh_http_listener *listener = malloc(sizeof *listener);
    if (listener)
        *listener = (bh_http_listener){.loop = loop, .servers = servers, .count = count};
    if (!listener || !bind_to(listener, found)) {
        bh_error_set(error, "cannot listen on %s: %s", address, strerror(errno));
        bh_http_listener_free(listener);
        listener = NULL;
    }
    freeaddrinfo(found);
    return listener;
}

const char *bh_http_listener_address(const bh_http_listener *listener) {
    return listener->address;
}

void bh_http_listener_free(bh_http_listener *listener) {
    if (!listener)
        return;
    if (listener->watcher)
        accept_some(listener, BACKLOG);
    bh_watcher_free(listener->watcher);
    bh_timer_free(listener->resume);
    if (listener->fd >= 0)
        close(listener->fd);
    free(listener);
}
