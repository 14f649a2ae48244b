#include "support/test.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

TEST(a_log_line_has_the_time_the_source_and_no_control_characters) {
    log_capture();
    bh_log("gate\nway", "%d\x1b[0m\n", 42);
    const char *line = log_text();
    ck_assert_msg(!fnmatch("2*-*-*T*:*:*.*Z gate\\x0away: 42\\x1b?0m\\x0a\n", line, FNM_NOESCAPE),
                  "%s", line);
}

TEST(a_long_log_line_is_cut_and_still_ends) {
    static char noise[5000];
    memset(noise, '\t', sizeof noise - 1);
    log_capture();
    bh_log(noise, "%s", noise);
    const char *line = log_text();
    ck_assert_uint_le(strlen(line), 1024);
    ck_assert_ptr_eq(strchr(line, '\n'), line + strlen(line) - 1);
}

TEST(the_log_takes_a_hundred_lines_a_second_and_owns_up_to_the_rest) {
    clock_hold();
    log_capture();
    for (int i = 0; i < 250; i++)
        bh_log("test", "flood");
    ck_assert_int_eq(count_occurrences(log_text(), "\n"), 100);
    clock_advance_ms(1000);
    bh_log("test", "calm");
    ASSERT_CONTAINS(log_text(), "150 log lines were dropped\n");
    ASSERT_CONTAINS(log_text(), "calm\n");
}

TEST(the_log_survives_a_reader_that_stalls_and_then_leaves) {
    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);
    static const char filler[4096];
    while (write(ends[1], filler, sizeof filler) > 0) {
    }
    fcntl(ends[1], F_SETFL, 0);
    dup2(ends[1], STDERR_FILENO);
    bh_log("test", "to a full pipe");
    close(ends[0]);
    errno = EDOM;
    bh_log("test", "to a broken pipe");
    ck_assert_int_eq(errno, EDOM);
    log_capture();
    bh_log("test", "again");
    ASSERT_CONTAINS(log_text(), "2 log lines were dropped");
}
