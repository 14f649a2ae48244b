#include <bulkhead/service.h>

static bh_value greet(bh_value *reply, void *user) {
    (void)user;
    if (bh_message_status(reply->pointer) != 200)
        return bh_value_take(reply);
    json_t *body = json_pack("{ss}", "hello", bh_message_body(reply->pointer, NULL));
    return bh_message_value(bh_message_set_json(bh_message_reply(200), body));
}

static bh_future *get_greeting(bh_request *request) {
    bh_future *name = bh_http_get(bh_request_pool(request, "users"), bh_request_loop(request),
                                  "/names/{}", bh_request_param(request, "id"));
    return bh_future_map(name, greet, NULL, NULL);
}

int main(int argc, char **argv) {
    static const bh_route routes[] = {{"GET", "/greeting/{id}", get_greeting}, {0}};
    static const char *const pools[] = {"users", NULL};
    return bh_service_main(argc, argv, &(bh_service){.routes = routes, .pools = pools});
}
