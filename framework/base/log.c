#include "base/text.h"
#include "base/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    LINES_PER_SECOND = 100,
    LINE_SIZE = 1024, // Under PIPE_BUF, so a line is written whole.
};

static _Atomic uint64_t counted_second, lines_in_second, dropped_lines;

static bool within_rate(void) {
    uint64_t second = bh_now_ns() / BH_SECOND;
    if (atomic_exchange(&counted_second, second) != second)
        lines_in_second = 0;
    return lines_in_second++ < LINES_PER_SECOND;
}

// A reader that has stalled would block us, and one that has gone would raise SIGPIPE.
static bool reader_has_room(void) {
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&output, 1, 0) == 1 && output.revents == POLLOUT;
}

static bool write_line(const char *source, const char *text) {
    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    char line[LINE_SIZE];
    size_t length = strftime(line, sizeof line, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    length += (size_t)snprintf(line + length, sizeof line - length, ".%03dZ ",
                               (int)((uint64_t)now.tv_nsec / BH_MS));
    length += bh_text_escape(line + length, sizeof line / 4, source);
    line[length++] = ':';
    line[length++] = ' ';
    length += bh_text_escape(line + length, sizeof line - length, text);
    line[length++] = '\n';
    return reader_has_room() && write(STDERR_FILENO, line, length) > 0;
}

static void confess_dropped(const char *source) {
    uint64_t dropped = atomic_exchange(&dropped_lines, 0);
    if (!dropped)
        return;
    char text[64];
    snprintf(text, sizeof text, "%" PRIu64 " log lines were dropped", dropped);
    if (!write_line(source, text))
        dropped_lines += dropped;
}

void bh_log(const char *source, const char *format, ...) {
    if (!within_rate()) {
        dropped_lines++;
        return;
    }
    int saved_errno = errno;
    char text[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    confess_dropped(source);
    if (!write_line(source, text))
        dropped_lines++;
    errno = saved_errno;
}
