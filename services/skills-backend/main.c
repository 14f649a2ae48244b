// Endorsements, in a SQL store. A new store is filled with generated ones for 1,000 members.
#include <bulkhead/service.h>

#include <stdlib.h>

#define STORE "skills-store"
#define COLUMNS "skill, endorsements, origin"

static const char schema[] =
    "PRAGMA journal_mode = WAL;"
    "CREATE TABLE IF NOT EXISTS skills (member INTEGER NOT NULL, skill TEXT NOT NULL,"
    "  endorsements INTEGER NOT NULL, origin TEXT NOT NULL, PRIMARY KEY (member, skill));"
    "WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 1000),"
    "  names (n, name) AS (VALUES (1, 'C'), (2, 'SQL'), (3, 'Linux'), (4, 'Networking'),"
    "    (5, 'Testing'), (6, 'Writing'), (7, 'Profiling'), (8, 'Mentoring'))"
    "INSERT OR IGNORE INTO skills"
    "  SELECT id, name, (id * 7 + n * 13) % 50 + 1, 'generated' FROM ids, names"
    "  WHERE (id + n) % 8 < 5;";

static bool set_up(bh_runtime *runtime, void *user, bh_error *error) {
    (void)user;
    return bh_sql_set_up(bh_runtime_pool(runtime, STORE), schema, error);
}

// Every member has some skills.
static bh_value list_reply(bh_value *input, void *user) {
    (void)user;
    const bh_rows *rows = input->pointer;
    return bh_message_value(rows->count
                                ? bh_message_set_json(bh_message_reply(200), bh_rows_json(rows))
                                : bh_message_problem(404, "no_member", "there is no such member"));
}

static bh_future *get_skills(bh_request *request) {
    const char *asked = bh_request_query(request, "limit");
    char *end;
    long limit = strtol(asked ? asked : "100", &end, 10);
    if (*end || limit < 1 || limit > 100)
        return bh_request_answer(
            request, bh_message_problem(400, "bad_request", "expected a limit from 1 to 100"));
    bh_cell values[] = {bh_cell_text(bh_request_param(request, "id")), bh_cell_integer(limit)};
    bh_future *rows =
        bh_sql_read(bh_request_pool(request, STORE), bh_request_loop(request),
                    "SELECT " COLUMNS
                    " FROM skills WHERE member = ?1 ORDER BY endorsements DESC, skill LIMIT ?2",
                    values, 2);
    return bh_future_map(rows, list_reply, NULL, NULL);
}

static bh_value endorsed_reply(bh_value *input, void *user) {
    (void)user;
    const bh_rows *rows = input->pointer;
    return bh_message_value(rows->count
                                ? bh_message_set_json(bh_message_reply(200), bh_row_json(rows, 0))
                                : bh_message_problem(404, "no_member", "there is no such member"));
}

static bh_future *endorse(bh_request *request) {
    size_t size;
    json_auto_t *skill = json_string(bh_message_body(bh_request_message(request), &size));
    if (!size || json_string_length(skill) != size)
        return bh_request_answer(
            request, bh_message_problem(400, "bad_request", "expected a skill, in UTF-8"));
    bh_cell values[] = {bh_cell_text(bh_request_param(request, "id")),
                        bh_cell_text(json_string_value(skill))};
    bh_future *rows = bh_sql_write(
        bh_request_pool(request, STORE), bh_request_loop(request),
        "INSERT INTO skills SELECT member, ?2, 1, 'endorsed' FROM skills WHERE member = ?1 LIMIT 1"
        " ON CONFLICT DO UPDATE SET endorsements = endorsements + 1 RETURNING " COLUMNS,
        values, 2);
    return bh_future_map(rows, endorsed_reply, NULL, NULL);
}

int main(int argc, char **argv) {
    static const bh_route routes[] = {
        {"GET", "/members/{id}/skills", get_skills},
        {"POST", "/members/{id}/skills", endorse},
        {0},
    };
    static const char *const pools[] = {STORE, NULL};
    return bh_service_main(argc, argv,
                           &(bh_service){.routes = routes, .pools = pools, .set_up = set_up});
}
