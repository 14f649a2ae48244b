// Loading a config that is written as for `json_file`.
#ifndef TESTS_CONFIG_LOADING_H
#define TESTS_CONFIG_LOADING_H

#include "support/test.h"

static inline bh_config *load_valid(const char *text) {
    bh_error error = {""};
    bh_config *config = bh_config_load(&(bh_config_source){.path = json_file(text)}, &error);
    ck_assert_msg(config, "%s", error.message);
    return config;
}

/// The message for a file that must be refused, which must start with the file's name.
static inline const char *refusal_of_file(const char *path) {
    static bh_error error;
    ck_assert_ptr_null(bh_config_load(&(bh_config_source){.path = path}, &error));
    ck_assert_msg(strncmp(error.message, path, strlen(path)) == 0, "%s", error.message);
    return error.message;
}

static inline const char *refusal_of(const char *text) {
    return refusal_of_file(json_file(text));
}

#endif
