#include "http/propagation.h"

#include "support/test.h"

#define ID "0af7651916cd43dd8448eb211c80319c"
#define PARENT "b7ad6b7169203331"

static const struct {
    const char *text;
    uint64_t ns;
} timeouts[] = {
    {"7n", 7},
    {"7u", 7000},
    {"0m", 0},
    {"00000300m", 300 * BH_MS},
    {"99999999S", 99999999 * BH_SECOND},
    {"2M", 120 * BH_SECOND},
    {"1H", 3600 * BH_SECOND},
};

TEST(a_timeout_is_read_in_each_unit) {
    uint64_t ns;
    for (size_t i = 0; i < BH_COUNT(timeouts); i++) {
        ck_assert(bh_timeout_parse(timeouts[i].text, &ns));
        ck_assert_uint_eq(ns, timeouts[i].ns);
    }
    ck_assert(bh_timeout_parse("99999999H", &ns));
    ck_assert(ns > INT64_MAX / 2 && ns <= INT64_MAX);
}

TEST(a_malformed_timeout_is_ignored) {
    const char *texts[] = {NULL, "", "m", "5", "5s", "5ms", "-5m", " 5m", "5.0m", "123456789n"};
    for (size_t i = 0; i < BH_COUNT(texts); i++) {
        uint64_t ns = 42;
        ck_assert_msg(!bh_timeout_parse(texts[i], &ns) && ns == 42, "%s", texts[i]);
    }
}

static void expect_written(uint64_t timeout_ns, const char *text) {
    char storage[32];
    bh_buffer out = BH_BUFFER_IN(storage);
    bh_timeout_write(&out, timeout_ns);
    ck_assert_str_eq(out.bytes, text);
}

TEST(a_timeout_is_written_rounded_down_in_eight_digits_at_most) {
    expect_written(999, "0u");
    expect_written(10 * BH_MS - 1, "9999u");
    expect_written(200 * BH_MS - 1, "199m");
    expect_written(99999999 * BH_MS, "99999999m");
    expect_written(100000000 * BH_MS, "100000S");
    expect_written(BH_NEVER - 1, "5124095H");
}

TEST(a_trace_is_written_as_it_was_read_in_the_version_that_we_know) {
    const char *texts[] = {"00-" ID "-" PARENT "-01", "cc-" ID "-" PARENT "-01-more"};
    for (size_t i = 0; i < BH_COUNT(texts); i++) {
        bh_trace trace;
        ck_assert(bh_trace_parse(texts[i], &trace));
        ck_assert(trace.id[0] == 0x0a && trace.parent[7] == 0x31 && trace.flags == 1);
        char storage[64];
        bh_buffer out = BH_BUFFER_IN(storage);
        bh_trace_write(&out, &trace);
        ck_assert_str_eq(out.bytes, texts[0]);
    }
}

TEST(a_malformed_trace_is_ignored) {
    const char *texts[] = {
        NULL,
        "",
        "00-" ID,
        "00-" ID "-" PARENT "-1",
        "00-" ID "-" PARENT "-01-more",
        "cc-" ID "-" PARENT "-01.more",
        "ff-" ID "-" PARENT "-01",
        "00-" ID "0-" PARENT "-01",
        "00_" ID "-" PARENT "-01",
        "00-" ID "-B7AD6B7169203331-01",
        "00-" ID "-0000000000000000-01",
        "00-00000000000000000000000000000000-" PARENT "-01",
    };
    for (size_t i = 0; i < BH_COUNT(texts); i++) {
        bh_trace trace = {.flags = 42};
        ck_assert_msg(!bh_trace_parse(texts[i], &trace) && trace.flags == 42, "%s", texts[i]);
    }
}
