// Profiles, and summaries that add a member's top skills when the skills service can give them.
#include <bulkhead/service.h>

static bh_future *call_backend(bh_request *request, bh_message *message) {
    return bh_http_call(bh_request_pool(request, "profile-backend"), bh_request_loop(request),
                        message);
}

static bh_future *get_profile(bh_request *request) {
    return call_backend(request,
                        bh_message_request("GET", "/members/{}", bh_request_param(request, "id")));
}

static bh_future *put_profile(bh_request *request) {
    json_auto_t *body = bh_message_json(bh_request_message(request));
    const char *headline;
    size_t size;
    if (json_unpack(body, "{ss% !}", "headline", &headline, &size) != 0 || size > 200)
        return bh_request_answer(
            request, bh_message_problem(400, "bad_request",
                                        "expected {\"headline\": \"...\"}, of at most 200 bytes"));
    bh_message *update =
        bh_message_request("PUT", "/members/{}/headline", bh_request_param(request, "id"));
    return call_backend(request, bh_message_set_body(update, "text/plain", headline, size));
}

static bh_value compose_summary(bh_value *input, void *user) {
    (void)user;
    bh_value *replies = ((bh_values *)input->pointer)->items;
    if (bh_message_status(replies[0].pointer) != 200)
        return bh_value_take(&replies[0]);
    json_t *summary = bh_message_json(replies[0].pointer);
    bool has_skills = bh_message_status(replies[1].pointer) == 200;
    json_object_set_new(summary, "top_skills",
                        has_skills ? bh_message_json(replies[1].pointer) : json_array());
    json_object_set_new(summary, "degraded", json_boolean(!has_skills));
    return bh_message_value(bh_message_set_json(bh_message_reply(200), summary));
}

static bh_future *get_summary(bh_request *request) {
    bh_loop *loop = bh_request_loop(request);
    bh_future *parts[2];
    parts[0] = get_profile(request);
    parts[1] = bh_http_settle(bh_http_get(bh_request_pool(request, "skills"), loop,
                                          "/skills/{}/top", bh_request_param(request, "id")));
    return bh_future_map(bh_future_all(loop, parts, 2), compose_summary, NULL, NULL);
}

int main(int argc, char **argv) {
    static const bh_route routes[] = {
        {"GET", "/profile/{id}", get_profile},
        {"PUT", "/profile/{id}", put_profile},
        {"GET", "/profile/{id}/summary", get_summary},
        {0},
    };
    static const char *const pools[] = {"profile-backend", "skills", NULL};
    return bh_service_main(argc, argv, &(bh_service){.routes = routes, .pools = pools});
}
