#include "support/test.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((weak)) void __sanitizer_set_report_fd(void *fd);

const char *scratch_file(const void *bytes, size_t size) {
    static char path[32];
    int fd = memfd_create("scratch", 0);
    ck_assert_int_eq(write(fd, bytes, size), (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

const char *json_file(const char *text) {
    char *json = strdup(text);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    const char *path = scratch_file(json, strlen(json));
    free(json);
    return path;
}

void log_capture(void) {
    if (__sanitizer_set_report_fd)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the sanitizers take a descriptor as a pointer.
        __sanitizer_set_report_fd((void *)(intptr_t)dup(STDERR_FILENO));
    int fd = memfd_create("log", 0);
    fcntl(fd, F_SETFL, O_APPEND);
    ck_assert_int_eq(dup2(fd, STDERR_FILENO), STDERR_FILENO);
    close(fd);
}

const char *log_text(void) {
    static char text[1 << 18];
    ssize_t size = pread(STDERR_FILENO, text, sizeof text - 1, 0);
    ck_assert_int_ge(size, 0);
    text[size] = '\0';
    return text;
}

int count_occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}

json_t *parse_json(char *text) {
    ck_assert_ptr_nonnull(text);
    json_error_t error;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    ck_assert_msg(root, "%s in %.1500s", error.text, text);
    free(text);
    return root;
}

json_t *value_at(json_t *root, const char *path) {
    for (const char *key = path; root && *key;) {
        size_t length = strcspn(key, "/");
        root = json_is_array(root) ? json_array_get(root, strtoul(key, NULL, 10))
                                   : json_object_getn(root, key, length);
        key += length + (key[length] == '/');
    }
    ck_assert_msg(root, "there is no %s", path);
    return root;
}

double number_at(json_t *root, const char *path) {
    json_t *value = value_at(root, path);
    ck_assert_msg(json_is_number(value), "%s is not a number", path);
    return json_number_value(value);
}

const char *text_at(json_t *root, const char *path) {
    const char *text = json_string_value(value_at(root, path));
    ck_assert_msg(text, "%s is not text", path);
    return text;
}
