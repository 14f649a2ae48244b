// One client's connection to a server. It handles one request at a time, so pipelined requests are
// answered in order, and a client that does not read its replies stops being read.
#include "http/connection.h"
#include "http/propagation.h"
#include "http/server.h"
#include "http/wire.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    MIN_BYTES_PER_SECOND = 4096,
    /// While draining, how long an idle connection stays for a request that is already on its way.
    DRAIN_IDLE_MS = 100,
    /// After a refusal, how long what the client still sends is discarded. Closing on unread bytes
    /// resets the connection, which can destroy the reply before the client has seen it.
    LINGER_MS = 2000,
    /// The least time between a request's deadline and giving up on its handler.
    MIN_SLACK_MS = 20,
};

typedef enum {
    READING,
    HANDLING,
    WRITING,
    LINGERING,
    CLOSED,
} phase;

typedef struct {
    bh_link link;
    bh_http_server *server;
    bh_connection connection;
    bh_timer *timer;
    phase phase;
    bool idle, closing, refused;
    bool probed; ///< The first byte of the reply has gone ahead of it.
    /// While bytes are expected to move: when the client is too slow, and the count when that was
    /// set.
    uint64_t too_slow_ns, paced_bytes;
    bh_message *request;
    bh_context *context;
    bh_future *pending;
    bh_value kept;
} session;

static void count(session *self, bh_http_counter counter) {
    // Only this thread writes these.
    _Atomic uint64_t *value = &self->server->counters[counter];
    atomic_store_explicit(value, atomic_load_explicit(value, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static void end_request(session *self) {
    bh_future_drop(self->pending);
    bh_value_clear(&self->kept);
    bh_message_release(self->request);
    bh_context_release(self->context);
    self->pending = NULL;
    self->request = NULL;
    self->context = NULL;
}

static void destroy(session *self) {
    bh_http_server *server = self->server;
    if (self->pending)
        bh_context_cancel(self->context);
    end_request(self);
    bh_connection_close(&self->connection);
    bh_timer_free(self->timer);
    bh_list_remove(&self->link);
    free(self);
    bh_http_server_forget_connection(server);
}

// Each byte earns a little time, up to the I/O timeout ahead of now.
static void keep_pace(session *self) {
    uint64_t latest_ns = bh_now_ns() + self->server->options.limits.io_timeout_ms * BH_MS;
    uint64_t earned_ns =
        (self->connection.bytes_moved - self->paced_bytes) * (BH_SECOND / MIN_BYTES_PER_SECOND);
    self->too_slow_ns =
        self->too_slow_ns ? bh_min(self->too_slow_ns + earned_ns, latest_ns) : latest_ns;
    self->paced_bytes = self->connection.bytes_moved;
    bh_timer_start_at(self->timer, self->too_slow_ns);
}

static void send_reply(session *self, bh_message *reply) {
    const bh_message *request = self->request ? self->request : self->connection.parser.message;
    self->closing |= self->server->draining;
    bh_reply_terms terms = {.to_head = request && strcmp(request->method, "HEAD") == 0,
                            .closing = self->closing,
                            .http_1_0 = request && request->http_1_0,
                            .date = bh_http_server_date(self->server)};
    char storage[BH_HEAD_STORAGE];
    bh_buffer head = BH_BUFFER_IN(storage);
    bool with_body = bh_write_reply_head(&head, reply, &terms);
    if (self->probed && !head.failed)
        memmove(head.bytes, head.bytes + 1, --head.size);
    self->probed = false;
    self->too_slow_ns = 0;
    bool intact = bh_connection_send(&self->connection, &head, with_body ? reply : NULL);
    self->phase = intact ? WRITING : CLOSED;
}

// Takes `reply`.
static void answer(session *self, bh_message *reply) {
    if (!bh_message_sound(reply) || !reply->status) {
        bh_message_release(reply);
        reply = bh_message_problem(500, "failed", "the handler gave no valid reply");
    }
    if (bh_message_sound(reply))
        send_reply(self, reply);
    else
        self->phase = CLOSED;
    bh_message_release(reply);
    end_request(self);
}

static void answer_with(session *self, const bh_outcome *outcome) {
    bool is_message = outcome->value.destroy == bh_message_value(NULL).destroy;
    if (outcome->status != BH_OK)
        answer(self, bh_message_from_failure(outcome));
    else
        answer(self, is_message ? bh_message_retain(outcome->value.pointer) : NULL);
}

static void refuse(session *self, int status, const char *detail) {
    count(self, BH_HTTP_REQUESTS_REFUSED);
    self->closing = self->refused = true;
    answer(self, bh_message_problem(status, "bad_request", detail));
}

static void advance(session *self, bool readable);

static void on_outcome(bh_outcome *outcome, void *user) {
    session *self = user;
    bh_future_detach(self->pending);
    self->pending = NULL;
    bh_value kept = bh_value_take(&self->kept);
    answer_with(self, outcome);
    // The handler's last step has yet to free its data, which may use what the handler kept. An
    // outcome outlives that step.
    bh_value_clear(&outcome->value);
    outcome->value = kept;
    advance(self, false);
}

static void run_handler(session *self, uint64_t give_up_ns) {
    bh_http_server *server = self->server;
    bh_context *outer = bh_context_swap(self->context);
    bh_future *future =
        server->options.handle(server->loop, self->request, &self->kept, server->options.user);
    bh_context_swap(outer);
    bh_outcome outcome;
    if (!bh_future_poll(future, &outcome)) {
        future = bh_future_transform(future, on_outcome, self, NULL);
        if (!bh_future_poll(future, &outcome)) {
            self->pending = future;
            self->phase = HANDLING;
            bh_timer_start_at(self->timer, give_up_ns);
            return;
        }
    }
    answer_with(self, &outcome);
    bh_value_clear(&outcome.value);
}

// Calls get nine tenths of an inherited deadline, which leaves the tiers above time for a fallback.
// The handler is given up on a little after its calls are, so that its own fallback can run too.
static void begin_request(session *self) {
    bh_http_server *server = self->server;
    bh_message *request = self->request = bh_parser_take(&self->connection.parser);
    self->closing = !request->keep_alive;
    self->idle = false;
    count(self, BH_HTTP_REQUESTS);
    uint64_t budget_ns = server->options.limits.request_timeout_ms * BH_MS, inherited_ns;
    if (bh_timeout_parse(bh_message_find(request, BH_HEADER_TIMEOUT), &inherited_ns))
        budget_ns = bh_min(budget_ns, inherited_ns - inherited_ns / 10);
    bh_context_options options = {.deadline_ns = bh_now_ns() + budget_ns};
    if (!bh_trace_parse(bh_message_find(request, BH_HEADER_TRACE), &options.trace))
        options.trace = bh_trace_new(&server->random_state);
    self->context = bh_context_new(&options);
    if (!self->context || !budget_ns || server->out_of_grace)
        answer_with(self, &(bh_outcome){.status = budget_ns ? BH_REJECTED : BH_EXPIRED});
    else
        run_handler(self, options.deadline_ns + bh_max(budget_ns / 10, MIN_SLACK_MS * BH_MS));
}

static void wait_for_request(session *self) {
    bh_connection *connection = &self->connection;
    if (connection->parser.wants_continue) {
        connection->parser.wants_continue = false;
        char storage[64];
        bh_buffer interim = BH_BUFFER_IN(storage);
        bh_buffer_add_text(&interim, "HTTP/1.1 100 Continue\r\n\r\n");
        if (!bh_connection_send(connection, &interim, NULL))
            self->phase = CLOSED;
    }
    // Blank lines before a request are ignored, so they do not extend the idle time either.
    if (connection->parser.message)
        keep_pace(self);
    else if (!self->idle)
        bh_timer_start(self->timer, self->server->draining
                                        ? DRAIN_IDLE_MS
                                        : self->server->options.limits.idle_timeout_ms);
    self->idle = !connection->parser.message;
    bh_watcher_set(connection->watcher, BH_READABLE | BH_PEER_DONE |
                                            (bh_connection_sending(connection) ? BH_WRITABLE : 0));
}

// False when there is nothing to do but wait.
static bool read_request(session *self, bool readable) {
    bh_parser *parser = &self->connection.parser;
    switch (bh_connection_read(&self->connection, readable)) {
    case BH_PARSE_MORE:
        wait_for_request(self);
        return self->phase != READING;
    case BH_PARSE_MESSAGE:
        begin_request(self);
        return true;
    case BH_PARSE_REFUSED:
        refuse(self, parser->refusal.status, parser->refusal.detail);
        return true;
    default:
        self->phase = CLOSED;
        return true;
    }
}

static bool finish_writing(session *self) {
    bh_connection *connection = &self->connection;
    if (bh_connection_sending(connection)) {
        keep_pace(self);
        bh_watcher_set(connection->watcher, BH_WRITABLE);
        return false;
    }
    self->too_slow_ns = 0;
    if (!self->closing) {
        self->phase = READING;
    } else if (!self->refused && !connection->unparsed.size && bh_connection_quiet(connection)) {
        self->phase = CLOSED;
    } else {
        self->phase = LINGERING;
        shutdown(connection->fd, SHUT_WR);
        bh_watcher_set(connection->watcher, BH_READABLE);
        bh_timer_start(self->timer, LINGER_MS);
    }
    return true;
}

// Goes as far as it can without waiting. It may free the session.
static void advance(session *self, bool readable) {
    for (bool more = true; more; readable = false) {
        if (self->phase == READING)
            more = read_request(self, readable);
        else
            more = self->phase == WRITING && finish_writing(self);
    }
    if (self->phase == CLOSED)
        destroy(self);
}

// A client that has closed and one that has only finished sending look the same until we send
// something. Every reply starts with the same byte, so that goes early. A closed socket answers it
// with a reset, and an open one sees nothing amiss.
static void watch_for_hang_up(session *self, unsigned events) {
    bh_connection *connection = &self->connection;
    if (events & BH_BROKEN) {
        count(self, BH_HTTP_HANG_UPS);
        self->phase = CLOSED;
        return;
    }
    if (events & BH_PEER_DONE && !bh_connection_sending(connection))
        self->probed = send(connection->fd, "H", 1, MSG_NOSIGNAL) == 1;
    bh_watcher_set(connection->watcher, events & BH_PEER_DONE ? 0 : BH_PEER_DONE);
}

static void on_ready(unsigned events, void *user) {
    session *self = user;
    bh_connection *connection = &self->connection;
    if (self->phase == HANDLING)
        watch_for_hang_up(self, events);
    else if (self->phase == LINGERING
                 ? recv(connection->fd, NULL, 1 << 20, MSG_TRUNC) <= 0
                 : bh_connection_sending(connection) && !bh_connection_flush(connection))
        self->phase = CLOSED;
    advance(self, true);
}

static void give_up_on_handler(session *self) {
    bh_context_cancel(self->context);
    answer(self,
           bh_message_problem(504, "timed_out",
                              "the request did not finish in time; it may have taken effect"));
}

// The kernel reports room in a socket only once a third of its buffer is free, which a client that
// keeps pace can take minutes to bring about. Writing finds out what it has really read.
static bool has_read_enough(session *self) {
    if (!bh_connection_flush(&self->connection))
        return false;
    keep_pace(self);
    return self->too_slow_ns > bh_now_ns();
}

static void on_timer(void *user) {
    session *self = user;
    if (self->phase == HANDLING)
        give_up_on_handler(self);
    else if (self->phase == READING && self->connection.parser.message)
        refuse(self, 408, "the request was sent too slowly");
    else if (self->phase != WRITING || !has_read_enough(self))
        self->phase = CLOSED;
    advance(self, false);
}

void bh_session_open(bh_http_server *server, int fd) {
    session *self = calloc(1, sizeof *self);
    if (!self) {
        close(fd);
        bh_http_server_forget_connection(server);
        return;
    }
    self->server = server;
    self->timer = bh_timer_new(server->loop, on_timer, self);
    bh_list_append(&server->sessions, &self->link);
    if (!bh_connection_open(&self->connection, server->loop, fd, BH_READABLE | BH_PEER_DONE,
                            on_ready, self) ||
        !self->timer)
        self->phase = CLOSED;
    const bh_http_limits *limits = &server->options.limits;
    bh_parser_init(&self->connection.parser, HTTP_REQUEST, limits->max_header_bytes,
                   limits->max_body_bytes);
    advance(self, false);
}

void bh_sessions_drain(bh_http_server *server) {
    BH_LIST_EACH (link, &server->sessions) {
        session *self = BH_CONTAINER(link, session, link);
        if (self->phase == READING && self->idle)
            bh_timer_start(self->timer, DRAIN_IDLE_MS);
    }
}

void bh_sessions_cancel(bh_http_server *server) {
    BH_LIST_EACH (link, &server->sessions) {
        session *self = BH_CONTAINER(link, session, link);
        if (self->phase == HANDLING) {
            bh_context_cancel(self->context);
            bh_timer_start(self->timer, MIN_SLACK_MS);
        }
    }
}

void bh_sessions_close(bh_http_server *server) {
    for (bh_link *link; (link = bh_list_pop(&server->sessions));)
        destroy(BH_CONTAINER(link, session, link));
}
