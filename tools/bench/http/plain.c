// A service that builds a reply of 100 bytes for each request.
#include <bulkhead/service.h>

#include <string.h>

static char body[100];

static bh_future *get(bh_request *request) {
    return bh_request_answer(
        request, bh_message_set_body(bh_message_reply(200), "text/plain", body, sizeof body));
}

int main(int argc, char **argv) {
    static const bh_route routes[] = {{"GET", "/small", get}, {0}};
    memset(body, 'x', sizeof body);
    return bh_service_main(argc, argv, &(bh_service){.routes = routes});
}
