#include "command.h"
#include "command_loop.h"
#include "remote.h"
#include "traffic.h"

#include <inttypes.h>
#include <string.h>

static void print_share(const char *what, uint64_t count, uint64_t sent) {
    if (count)
        printf("  %-30s %9" PRIu64 "  %6.2f%%\n", what, count,
               100.0 * (double)count / (double)sent);
}

static void print_latency(const char *what, const bh_histogram *latency) {
    if (latency->rows)
        printf("  %-12s %9.2f %9.2f %9.2f %9.2f\n", what, traffic_percentile_ms(latency, 0.5),
               traffic_percentile_ms(latency, 0.9), traffic_percentile_ms(latency, 0.99),
               traffic_percentile_ms(latency, 1));
}

static int print_report(const traffic_tally *tally) {
    printf("%" PRIu64 " requests, %" PRIu64 " ok\n", tally->sent, tally->ok);
    for (size_t status = 0; status < BH_COUNT(tally->statuses); status++) {
        char what[16];
        snprintf(what, sizeof what, "status %zu", status);
        print_share(what, tally->statuses[status], tally->sent);
    }
    print_share("no reply in time", tally->timed_out, tally->sent);
    print_share("no connection, or a broken one", tally->broken, tally->sent);
    print_share("not sent: over --connections", tally->skipped, tally->sent);
    printf("%-14s %9s %9s %9s %9s\n", "latency in ms", "p50", "p90", "p99", "max");
    print_latency("all", &tally->latency);
    print_latency("ok", &tally->ok_latency);
    return EXIT_SUCCESS;
}

static traffic_options read_options(const invocation *call, const char **headers) {
    const char *body = option_text(call, "body", NULL);
    traffic_options options = {
        .method = option_text(call, "method", body ? "POST" : "GET"),
        .body = body,
        .headers = headers,
        .rate = parse_number(call, "--rate", option_text(call, "rate", "100"), 0.01, 1e6),
        .ids = parse_count(call, "--ids", option_text(call, "ids", "1000"), 1000000000),
        .timeout_ms = parse_duration_ms(call, "--timeout", option_text(call, "timeout", "5s")),
        .max_in_flight =
            parse_count(call, "--connections", option_text(call, "connections", "10000"), 1000000)};
    double total = options.rate *
                   parse_duration_ms(call, "--duration", option_text(call, "duration", "10s")) /
                   1000;
    if (total > UINT32_MAX)
        exit_with_usage(call, "a run can have at most %" PRIu32 " requests", UINT32_MAX);
    options.total = bh_max(nearest_whole(total), 1);
    for (int i = 0; i < call->option_count; i++) {
        if (strcmp(call->options[i].name, "header") != 0)
            continue;
        if (!strchr(call->options[i].value, ':'))
            exit_with_usage(call, "--header needs a name, a colon and a value");
        *headers++ = call->options[i].value;
    }
    return options;
}

static void on_interrupt(unsigned interruptions, void *flow) {
    if (interruptions > 1) {
        traffic_abandon(flow);
        return;
    }
    fprintf(stderr, "Waiting for the last replies. Ctrl-C again gives up on them.\n");
    traffic_stop(flow);
}

static int run(const invocation *call) {
    const char *headers[MAX_OPTIONS_GIVEN + 1] = {0};
    traffic_options options = read_options(call, headers);
    BH_AUTO_FREE char *url = remote_url(call->arguments[0]);
    if (!url)
        return complain("out of memory");
    options.url = url;
    bh_error error;
    command_loop main_loop = {.on_interrupt = on_interrupt};
    if (!command_loop_open(&main_loop, &error))
        return complain("%s", error.message);
    traffic *flow = main_loop.user = traffic_start(main_loop.loop, &options, &error);
    traffic_tally tally = {0};
    if (flow)
        traffic_count_in(flow, &tally);
    traffic_finish(flow);
    command_loop_close(&main_loop);
    if (!flow)
        exit_with_usage(call, "%s", error.message);
    int status =
        option_text(call, "json", NULL) ? print_json(traffic_json(&tally)) : print_report(&tally);
    if (tally.broken && tally.broken + tally.skipped == tally.sent)
        return complain("no request was answered; is anything listening there?");
    return status;
}

const command load_command = {
    .name = "load",
    .arguments = "URL",
    .summary = "Sends requests at a fixed rate, and reports what became of them.",
    .details =
        "Requests go out on schedule however slow the replies are, and each is timed from when\n"
        "it was due. Any {id} in the path becomes a random number. Ctrl-C ends the run early.\n\n"
        "  bulkhead load --rate 400 'http://127.0.0.1:8080/profile/{id}'",
    .options =
        (const command_option[]){
            {"rate", "N", "requests a second (default: 100)"},
            {"duration", "TIME", "such as 500ms, 30s or 2m (default: 10s)"},
            {"timeout", "TIME", "how long to wait for each reply (default: 5s)"},
            {"connections", "N", "the most requests in flight (default: 10000)"},
            {"ids", "N", "the largest {id} (default: 1000)"},
            {"method", "METHOD", "(default: GET, or POST with a body)"},
            {"header", "'NAME: VALUE'", "may be given more than once"},
            {"body", "TEXT", "the body of each request"},
            {"json", NULL, "print the report as JSON"},
            {0},
        },
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
