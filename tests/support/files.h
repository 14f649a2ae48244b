// Files that vanish with the test, the log, and JSON. For the test's own thread.
#ifndef TESTS_SUPPORT_FILES_H
#define TESTS_SUPPORT_FILES_H

#include <jansson.h>

/// The path of a file that holds these bytes. It is valid until the next such call.
const char *scratch_file(const void *bytes, size_t size);

/// The same for JSON that is written with ' in place of ".
const char *json_file(const char *text);

/// Collects standard error from now on.
void log_capture(void);

/// What has been collected. It is valid until the next such call.
const char *log_text(void);

int count_occurrences(const char *text, const char *part);

/// Takes `text`, which must be valid and have no duplicate keys.
json_t *parse_json(char *text);

/// The value at a path such as "pools/db/calls/ok" or "loops/0", which must exist. Borrowed.
json_t *value_at(json_t *root, const char *path);
double number_at(json_t *root, const char *path);
const char *text_at(json_t *root, const char *path);

#endif
