// The least that an HTTP server can do: one read, llhttp with no callbacks but the last, and one
// write of a reply that is already made.
#include <arpa/inet.h>
#include <llhttp.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

typedef struct {
    llhttp_t parser;
    int fd;
} connection;

static char reply[256];
static size_t reply_size;

static int answer(llhttp_t *parser) {
    return send(((connection *)parser)->fd, reply, reply_size, MSG_NOSIGNAL) < 0 ? -1 : 0;
}

static void accept_one(int listener, int epoll_fd) {
    static const llhttp_settings_t settings = {.on_message_complete = answer};
    connection *client = malloc(sizeof *client);
    if (!client)
        abort();
    client->fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    llhttp_init(&client->parser, HTTP_REQUEST, &settings);
    if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, client->fd, &(struct epoll_event){EPOLLIN, {client}}) !=
        0)
        abort();
}

static void serve(connection *client) {
    char bytes[4096];
    ssize_t got = recv(client->fd, bytes, sizeof bytes, 0);
    if (got <= 0 || llhttp_execute(&client->parser, bytes, (size_t)got) != HPE_OK) {
        close(client->fd);
        free(client);
    }
}

int main(int argc, char **argv) {
    reply_size =
        (size_t)snprintf(reply, sizeof reply,
                         "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nDate: Thu, 01 Jan 1970 "
                         "00:00:00 GMT\r\nContent-Length: 100\r\n\r\n%0100d",
                         0);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port =
                                      htons(argc == 2 ? (uint16_t)strtol(argv[1], NULL, 10) : 0),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int on = 1, listener = socket(AF_INET, SOCK_STREAM, 0), epoll_fd = epoll_create1(0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 4096) != 0) {
        perror("cannot listen");
        return 1;
    }
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, listener, &(struct epoll_event){EPOLLIN, {NULL}});
    for (;;) {
        struct epoll_event events[128];
        int count = epoll_wait(epoll_fd, events, 128, -1);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                serve(events[i].data.ptr);
            else
                accept_one(listener, epoll_fd);
        }
    }
}
