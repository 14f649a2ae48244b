#include "command.h"

#include "base/util.h"

#include <bulkhead/clients.h>

static int run(const invocation *call) {
    bh_config_source source = {
        .path = call->arguments[0], .schemes = bh_client_schemes, .report = print_problem};
    bh_config *config = bh_config_load(&source, NULL);
    if (!config)
        return EXIT_FAILURE;
    BH_AUTO_FREE char *effective = bh_config_json(config);
    bh_config_free(config);
    if (!effective)
        return complain("out of memory");
    puts(effective);
    return EXIT_SUCCESS;
}

const command check_command = {
    .name = "check",
    .arguments = "CONFIG",
    .summary = "Validates a config, and prints it with its defaults and without its secrets.",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
