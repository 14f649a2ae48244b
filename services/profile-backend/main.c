// The members, in a SQL store. A new store is filled with 1,000 generated ones.
#include <bulkhead/service.h>

#define STORE "profile-store"
#define COLUMNS "id, name, headline, origin"

static const char schema[] =
    "PRAGMA journal_mode = WAL;"
    "CREATE TABLE IF NOT EXISTS members"
    "  (id INTEGER PRIMARY KEY, name TEXT NOT NULL, headline TEXT NOT NULL, origin TEXT NOT NULL);"
    "WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 1000)"
    "INSERT OR IGNORE INTO members"
    "  SELECT id, 'Member ' || id, 'Engineer in team ' || (id % 40 + 1), 'generated' FROM ids;";

static bool set_up(bh_runtime *runtime, void *user, bh_error *error) {
    (void)user;
    return bh_sql_set_up(bh_runtime_pool(runtime, STORE), schema, error);
}

static bh_value member_reply(bh_value *input, void *user) {
    (void)user;
    const bh_rows *rows = input->pointer;
    return bh_message_value(rows->count
                                ? bh_message_set_json(bh_message_reply(200), bh_row_json(rows, 0))
                                : bh_message_problem(404, "no_member", "there is no such member"));
}

static bh_future *get_member(bh_request *request) {
    bh_cell id = bh_cell_text(bh_request_param(request, "id"));
    bh_future *rows = bh_sql_read(bh_request_pool(request, STORE), bh_request_loop(request),
                                  "SELECT " COLUMNS " FROM members WHERE id = ?1", &id, 1);
    return bh_future_map(rows, member_reply, NULL, NULL);
}

static bh_future *put_headline(bh_request *request) {
    size_t size;
    json_auto_t *headline = json_string(bh_message_body(bh_request_message(request), &size));
    if (!headline || json_string_length(headline) != size)
        return bh_request_answer(request,
                                 bh_message_problem(400, "bad_request", "expected text, in UTF-8"));
    bh_cell values[] = {bh_cell_text(bh_request_param(request, "id")),
                        bh_cell_text(json_string_value(headline))};
    bh_future *rows = bh_sql_write(
        bh_request_pool(request, STORE), bh_request_loop(request),
        "UPDATE members SET headline = ?2 WHERE id = ?1 RETURNING " COLUMNS, values, 2);
    return bh_future_map(rows, member_reply, NULL, NULL);
}

int main(int argc, char **argv) {
    static const bh_route routes[] = {
        {"GET", "/members/{id}", get_member},
        {"PUT", "/members/{id}/headline", put_headline},
        {0},
    };
    static const char *const pools[] = {STORE, NULL};
    return bh_service_main(argc, argv,
                           &(bh_service){.routes = routes, .pools = pools, .set_up = set_up});
}
