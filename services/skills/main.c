// A member's skills, most endorsed first, and new endorsements.
#include <bulkhead/service.h>

static bh_future *call_backend(bh_request *request, bh_message *message) {
    return bh_http_call(bh_request_pool(request, "skills-backend"), bh_request_loop(request),
                        message);
}

static bh_future *get_skills(bh_request *request) {
    return call_backend(
        request, bh_message_request("GET", "/members/{}/skills", bh_request_param(request, "id")));
}

static bh_future *get_top_skills(bh_request *request) {
    return call_backend(request, bh_message_request("GET", "/members/{}/skills?limit=3",
                                                    bh_request_param(request, "id")));
}

static bh_future *endorse(bh_request *request) {
    json_auto_t *body = bh_message_json(bh_request_message(request));
    const char *skill;
    size_t size;
    if (json_unpack(body, "{ss% !}", "skill", &skill, &size) != 0 || !size || size > 60)
        return bh_request_answer(
            request, bh_message_problem(400, "bad_request",
                                        "expected {\"skill\": \"...\"}, of 1 to 60 bytes"));
    bh_message *endorsement =
        bh_message_request("POST", "/members/{}/skills", bh_request_param(request, "id"));
    return call_backend(request, bh_message_set_body(endorsement, "text/plain", skill, size));
}

int main(int argc, char **argv) {
    static const bh_route routes[] = {
        {"GET", "/skills/{id}", get_skills},
        {"POST", "/skills/{id}", endorse},
        {"GET", "/skills/{id}/top", get_top_skills},
        {0},
    };
    static const char *const pools[] = {"skills-backend", NULL};
    return bh_service_main(argc, argv, &(bh_service){.routes = routes, .pools = pools});
}
