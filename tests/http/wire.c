// What is passed on, and what stays behind, when a message goes through a server and a pool.
#include "http/site.h"

#define TRACE "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

static peer *open_proxy(const char *request, peer **dependency) {
    DEPEND(.threads = 1);
    SERVE(0);
    peer *visitor = visit(request);
    *dependency = hear_call();
    return visitor;
}

SITE_TEST(a_request_is_forwarded_with_its_method_target_body_and_headers) {
    peer *dependency;
    peer *visitor = open_proxy("PATCH /forward/a%2Fb?c=d+e HTTP/1.1\r\nHost: front:80\r\n"
                               "Cookie: a\r\ncookie: b\r\nEmpty:\r\nAuthorization: Bearer t\r\n"
                               "X-Forwarded-Host: claimed\r\ntraceparent: " TRACE "\r\n"
                               "Transfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\n\r\n",
                               &dependency);
    ASSERT_STARTS(dependency->heard, "PATCH /forward/a%2Fb?c=d+e HTTP/1.1\r\n");
    ASSERT_CONTAINS(dependency->heard, "\r\nCookie: a\r\ncookie: b\r\nEmpty: \r\n");
    ck_assert_str_eq(heard_header(dependency, "Host"), site.dependency.url + strlen("http://"));
    ck_assert_str_eq(heard_header(dependency, "X-Forwarded-Host"), "front:80");
    ck_assert_int_eq(count_occurrences(dependency->heard, "Host: "), 2);
    ck_assert_str_eq(heard_header(dependency, "Authorization"), "Bearer t");
    ck_assert_str_eq(heard_header(dependency, "traceparent"), TRACE);
    ck_assert_int_eq(count_occurrences(dependency->heard, "traceparent"), 1);
    ASSERT_LACKS(dependency->heard, "chunked");
    ck_assert_str_eq(heard_body(dependency), "hi");
    say(dependency, OK("ok"));
    expect_ok(visitor, "ok");
}

#define HOP_BY_HOP                                                                           \
    "Connection: keep-alive, x-ONE\r\nX-One: hop\r\nX-Two: hop\r\nConnection: ,\tx-two,\r\n" \
    "Keep-Alive: hop\r\nProxy-Connection: hop\r\nProxy-Authorization: hop\r\nTE: hop\r\n"    \
    "Proxy-Authenticate: hop\r\nTrailer: hop\r\nUpgrade: hop\r\nX-One-More: end\r\n"

static void expect_only_end_to_end_headers(const peer *self) {
    ASSERT_LACKS(self->heard, "hop");
    ASSERT_LACKS(self->heard, "Connection");
    ck_assert_str_eq(heard_header(self, "X-One-More"), "end");
}

SITE_TEST(hop_by_hop_headers_stay_behind_in_both_directions) {
    peer *dependency;
    peer *visitor = open_proxy("PUT /forward HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\n"
                               "Content-Length: 0\r\n" HOP_BY_HOP "\r\n",
                               &dependency);
    expect_only_end_to_end_headers(dependency);
    ASSERT_LACKS(dependency->heard, "Expect");
    say(dependency, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nDate: then\r\n" HOP_BY_HOP
                    "\r\n2\r\nok\r\n0\r\n\r\n");
    expect_ok(visitor, "ok");
    expect_only_end_to_end_headers(visitor);
    ASSERT_LACKS(visitor->heard, "chunked");
    ck_assert_str_eq(heard_header(visitor, "Date"), "then");
    ck_assert_int_eq(count_occurrences(visitor->heard, "Date"), 1);
}

SITE_TEST(naming_the_length_in_connection_does_not_remove_the_framing) {
    peer *dependency;
    open_proxy("GET /forward HTTP/1.1\r\nHost: h\r\nConnection: content-length, host\r\n"
               "Content-Length: 2\r\n\r\nhi",
               &dependency);
    ck_assert_str_eq(heard_body(dependency), "hi");
    ck_assert_str_eq(heard_header(dependency, "Host"), site.dependency.url + strlen("http://"));
}

SITE_TEST(a_forwarded_head_keeps_the_length_that_it_describes) {
    peer *dependency;
    peer *visitor =
        open_proxy("HEAD /forward HTTP/1.1\r\nHost: h\r\n\r\n" GET("/next"), &dependency);
    say(dependency, "HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n");
    hear_head(visitor);
    ck_assert_str_eq(heard_header(visitor, "Content-Length"), "99999999999");
    ck_assert_int_eq(count_occurrences(visitor->heard, "Content-Length"), 1);
    expect_ok(visitor, "GET /next");
}

SITE_TEST(a_request_without_a_valid_trace_starts_a_new_one) {
    peer *dependency;
    peer *visitor =
        open_proxy("GET /forward HTTP/1.1\r\nHost: h\r\ntraceparent: junk\r\n\r\n", &dependency);
    char first[256];
    snprintf(first, sizeof first, "%s", heard_header(dependency, "traceparent"));
    ck_assert_uint_eq(strlen(first), strlen(TRACE));
    ASSERT_LACKS(dependency->heard, "junk");
    say(dependency, OK("ok"));
    say(visitor, GET("/forward"));
    hear(dependency);
    ck_assert_uint_eq(strlen(heard_header(dependency, "traceparent")), strlen(TRACE));
    ck_assert_str_ne(heard_header(dependency, "traceparent"), first);
}

SITE_TEST(our_own_error_names_the_pool_and_nothing_of_its_url) {
    stage closed = stage_closed();
    char url[64];
    snprintf(url, sizeof url, "http://user:secret@127.0.0.1:%s/base", closed.port);
    DEPEND(.url = url);
    SERVE(0);
    peer *visitor = visit(GET("/forward"));
    expect_problem(visitor, 502, "failed", "db");
    ASSERT_LACKS(visitor->heard, "secret");
    ASSERT_LACKS(visitor->heard, "127.0.0.1");
}
