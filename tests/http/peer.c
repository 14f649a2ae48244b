#include "http/peer.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

static peer peers[256];
static size_t peer_count;

static struct sockaddr_in loopback(uint16_t port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

// A fixed receive buffer keeps the kernel from taking a large message on the peer's behalf.
static int new_socket(void) {
    int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1, size = 65536;
    ck_assert_int_eq(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), 0);
    ck_assert_int_eq(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size), 0);
    return fd;
}

static unsigned port_of(int fd, bool far) {
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    int failed = far ? getpeername(fd, (struct sockaddr *)&address, &size)
                     : getsockname(fd, (struct sockaddr *)&address, &size);
    return failed || address.sin_family != AF_INET ? 0 : ntohs(address.sin_port);
}

static bool readable(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

static peer *new_peer(int fd) {
    ck_assert(fd >= 0 && peer_count < BH_COUNT(peers));
    peer *self = &peers[peer_count++];
    self->fd = fd;
    bh_buffer_add_text(&self->unread, "");
    return self;
}

stage stage_closed(void) {
    stage place = {.fd = new_socket()};
    struct sockaddr_in address = loopback(0);
    ck_assert_int_eq(bind(place.fd, (struct sockaddr *)&address, sizeof address), 0);
    snprintf(place.port, sizeof place.port, "%u", port_of(place.fd, false));
    snprintf(place.url, sizeof place.url, "http://127.0.0.1:%s", place.port);
    return place;
}

stage stage_open(void) {
    stage place = stage_closed();
    ck_assert_int_eq(listen(place.fd, 64), 0);
    return place;
}

bool stage_has_caller(const stage *place) {
    return readable(place->fd);
}

peer *stage_accept(const stage *place) {
    RUN_UNTIL(stage_has_caller(place));
    return new_peer(accept(place->fd, NULL, NULL));
}

peer *peer_connect(const char *address) {
    struct sockaddr_in to = loopback((uint16_t)strtoul(strchr(address, ':') + 1, NULL, 10));
    peer *self = new_peer(new_socket());
    ck_assert_int_eq(connect(self->fd, (struct sockaddr *)&to, sizeof to), 0);
    return self;
}

static bool send_some(const peer *self, const char **bytes, const char *end) {
    ssize_t sent = send(self->fd, *bytes, (size_t)(end - *bytes), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        ck_abort_msg("the peer could not send: %s", strerror(errno));
    *bytes += sent > 0 ? sent : 0;
    return *bytes == end;
}

void say_bytes(peer *self, const char *bytes, size_t size) {
    const char *end = bytes + size;
    if (!send_some(self, &bytes, end))
        RUN_UNTIL(send_some(self, &bytes, end));
}

void say(peer *self, const char *text) {
    say_bytes(self, text, strlen(text));
}

// The product's descriptor for the same connection, or -1.
static int far_end(const peer *self) {
    unsigned near = port_of(self->fd, false), far = port_of(self->fd, true);
    for (int fd = 0; fd < 1024; fd++)
        if (port_of(fd, true) == near && port_of(fd, false) == far)
            return fd;
    return -1;
}

void await_arrival(const peer *self) {
    WAIT_UNTIL(readable(far_end(self)));
}

void deliver(peer *self, const char *text) {
    RUN_UNTIL(far_end(self) >= 0);
    say(self, text);
    await_arrival(self);
    RUN_UNTIL(!readable(far_end(self)));
}

bool all_acknowledged(const peer *self) {
    int waiting;
    return ioctl(self->fd, TIOCOUTQ, &waiting) == 0 && waiting == 0;
}

void hang_up(peer *self) {
    close(self->fd);
    self->fd = -1;
}

size_t receive(peer *self, size_t limit) {
    char bytes[65536];
    while (limit && !self->ended) {
        ssize_t got = recv(self->fd, bytes, bh_min(sizeof bytes, limit), MSG_DONTWAIT);
        if (got < 0 && errno == EAGAIN)
            break;
        self->ended = got <= 0;
        self->reset = got < 0;
        if (got > 0) {
            bh_buffer_add(&self->unread, bytes, (size_t)got);
            limit -= (size_t)got;
        }
    }
    return self->unread.size;
}

static const char *take(peer *self, size_t size) {
    bh_buffer *unread = &self->unread;
    ck_assert_msg(size <= unread->size, "the stream ended after \"%.1500s\"", unread->bytes);
    free(self->heard);
    self->heard = strndup(unread->bytes, size);
    unread->size -= size;
    memmove(unread->bytes, unread->bytes + size, unread->size + 1);
    return self->heard;
}

static size_t head_size(const char *text) {
    const char *end = strstr(text, "\r\n\r\n");
    return end ? (size_t)(end - text) + 4 : SIZE_MAX;
}

static size_t await_head(peer *self) {
    RUN_UNTIL(receive(self, 4096) >= head_size(self->unread.bytes) || self->ended);
    return head_size(self->unread.bytes);
}

static const char *find_header(const char *text, const char *name) {
    char start[64];
    int size = snprintf(start, sizeof start, "\r\n%s: ", name);
    const char *found = memmem(text, bh_min(head_size(text), strlen(text)), start, (size_t)size);
    return found ? found + size : NULL;
}

const char *hear_head(peer *self) {
    return take(self, await_head(self));
}

const char *hear(peer *self) {
    size_t size = await_head(self);
    const char *length =
        size == SIZE_MAX ? NULL : find_header(self->unread.bytes, "Content-Length");
    size += length ? strtoul(length, NULL, 10) : 0;
    RUN_UNTIL(receive(self, SIZE_MAX) >= size || self->ended);
    return take(self, size);
}

const char *hear_rest(peer *self) {
    RUN_UNTIL((receive(self, SIZE_MAX), self->ended));
    return take(self, self->unread.size);
}

int heard_status(const peer *self) {
    ASSERT_STARTS(self->heard, "HTTP/1.1 ");
    return (int)strtol(self->heard + strlen("HTTP/1.1 "), NULL, 10);
}

const char *heard_header(const peer *self, const char *name) {
    static char value[256];
    const char *found = find_header(self->heard, name);
    if (!found)
        return "(none)";
    snprintf(value, sizeof value, "%.*s", (int)strcspn(found, "\r"), found);
    return value;
}

const char *heard_body(const peer *self) {
    return self->heard + head_size(self->heard);
}

bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

const char *huge_text(void) {
    static char text[HUGE_BYTES + 1];
    if (*text)
        return text;
    enum {
        PRIME = 4093,
    };
    for (size_t i = 0; i < PRIME; i++)
        text[i] = (char)('a' + i * i % PRIME % 26);
    for (size_t i = PRIME; i < HUGE_BYTES; i += PRIME)
        memcpy(text + i, text, bh_min(PRIME, HUGE_BYTES - i));
    return text;
}

bh_outcome await(bh_future *future) {
    bh_outcome outcome;
    RUN_UNTIL(bh_future_poll(future, &outcome));
    return outcome;
}

void expect_reply(bh_future *future, int status, const char *body) {
    bh_outcome outcome = await(future);
    ck_assert_msg(outcome.status == BH_OK, "%s, error %d", bh_status_name(outcome.status),
                  outcome.error);
    size_t size;
    const char *actual = bh_message_body(outcome.value.pointer, &size);
    ck_assert_int_eq(bh_message_status(outcome.value.pointer), status);
    ck_assert_msg(size == strlen(body) && strcmp(actual, body) == 0,
                  "the body is \"%.500s\", not \"%.500s\"", actual, body);
    bh_value_clear(&outcome.value);
}

void expect_failure(bh_future *future, bh_status status, int error) {
    bh_outcome outcome = await(future);
    ASSERT_STATUS(outcome.status, status);
    ck_assert_int_eq(outcome.error, error);
    ck_assert_ptr_null(outcome.value.pointer);
}
