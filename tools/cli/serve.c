#include "command.h"

#include <bulkhead/service.h>

static bool require_routes(bh_runtime *runtime, void *user, bh_error *error) {
    (void)user;
    return bh_runtime_config(runtime)->route_count ||
           bh_error_set(error, "routes: there is nothing to serve; add one, such as "
                               "\"routes\": {\"/\": \"NAME_OF_A_POOL\"}");
}

static int run(const invocation *call) {
    return bh_service_run(call->arguments[0], &(bh_service){.set_up = require_routes});
}

const command serve_command = {
    .name = "serve",
    .arguments = "CONFIG",
    .summary = "Serves a config's routes, with a pool in front of each HTTP dependency.",
    .details =
        "The longest matching prefix in `routes` picks the pool, and the request goes to that\n"
        "pool's `url`. SIGTERM or Ctrl-C lets requests in flight finish, and a second does not.",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
