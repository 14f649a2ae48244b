#include "support/test.h"

#include "base/random.h"

static const struct {
    const char *text;
    bh_url parts;
} urls[] = {
    {"http://host", {"http", "", "", "host", "", "host", ""}},
    {"HTTP://a_b.c:80/x%20y?q#f", {"http", "", "", "a_b.c", "80", "a_b.c:80", "/x%20y?q#f"}},
    {"redis://:p%40s:s@[::1]:6379/2", {"redis", "", "p@s:s", "::1", "6379", "[::1]:6379", "/2"}},
    {"a+b-1://ann@host?x", {"a+b-1", "ann", "", "host", "", "host", "?x"}},
    {"sqlite:data/a b.db", {"sqlite", "", "", "", "", "", "data/a b.db"}},
    {"sqlite::memory:", {"sqlite", "", "", "", "", "", ":memory:"}},
    {"sqlite:///var/a.db", {"sqlite", "", "", "", "", "", "/var/a.db"}},
};

TEST_EACH(a_url_is_split_into_its_parts, urls) {
    const bh_url *expected = &urls[round].parts;
    bh_url *url = bh_url_parse(urls[round].text, NULL);
    ck_assert_ptr_nonnull(url);
    ck_assert_str_eq(url->scheme, expected->scheme);
    ck_assert_str_eq(url->user, expected->user);
    ck_assert_str_eq(url->password, expected->password);
    ck_assert_str_eq(url->host, expected->host);
    ck_assert_str_eq(url->port, expected->port);
    ck_assert_str_eq(url->authority, expected->authority);
    ck_assert_str_eq(url->path, expected->path);
    free(url);
}

static const struct {
    const char *text, *cause;
} bad_urls[] = {
    {"", "scheme"},
    {"127.0.0.1:80", "scheme"},
    {"://host", "scheme"},
    {"http://host:", "port"},
    {"http://host:65536", "port"},
    {"http://host:-1", "port"},
    {"http://ho st", "host"},
    {"http://[::1", "IPv6"},
    {"http://host/\r\nX: y", "control characters"},
    {"http://ann:a#b@host", "percent-encoded"},
    {"http://ann:%00@host", "%25"},
};

TEST_EACH(a_bad_url_is_refused_with_its_cause, bad_urls) {
    bh_error error;
    ck_assert_ptr_null(bh_url_parse(bad_urls[round].text, &error));
    ASSERT_CONTAINS(error.message, bad_urls[round].cause);
}

TEST(an_address_needs_a_host_and_a_port_and_nothing_else) {
    bh_url *address = bh_address_parse("[::]:0", NULL);
    ck_assert_str_eq(address->host, "::");
    ck_assert_str_eq(address->port, "0");
    free(address);
    static const char *const bad[] = {"", "host", ":80", "[]:80", "::1:80", "h:80/", "http://h:80"};
    for (size_t i = 0; i < BH_COUNT(bad); i++)
        ck_assert_msg(!bh_address_parse(bad[i], NULL), "%s was accepted", bad[i]);
}

TEST(decoding_takes_either_case_and_refuses_half_an_escape_or_a_zero) {
    char good[] = "%2f%2F+%c3%A9%2541", bad[][4] = {"%", "%4", "%4g", "%00"};
    ck_assert(bh_url_decode(good));
    ck_assert_str_eq(good, "//+\xc3\xa9%41");
    for (size_t i = 0; i < BH_COUNT(bad); i++)
        ck_assert(!bh_url_decode(bad[i]));
}

TEST(any_jumble_of_punctuation_is_refused_or_has_a_clean_host) {
    static const char alphabet[] = "a1:/@[]%?#. ";
    uint64_t seed = 1;
    int parsed = 0, unclean = 0;
    for (int i = 0; i < 20000; i++) {
        char text[16] = "x://";
        for (size_t j = 4, end = 4 + bh_random(&seed) % 11; j < end; j++)
            text[j] = alphabet[bh_random(&seed) % (sizeof alphabet - 1)];
        bh_url *url = i % 2 ? bh_url_parse(text, NULL) : bh_address_parse(text + 4, NULL);
        parsed += url != NULL;
        unclean += url && (strpbrk(url->host, "/@[]%?# ") || !strstr(text, url->authority));
        free(url);
    }
    ck_assert_int_gt(parsed, 1000);
    ck_assert_int_eq(unclean, 0);
}
