#include "config/problems.h"

#include "base/text.h"
#include "base/util.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

/// What the summary leaves free for the count at its end.
#define SUMMARY_SPARE sizeof "\n  and 18446744073709551615 more"

static void add_to_summary(bh_problems *problems, const char *first_line, const char *later_line) {
    size_t length = strlen(problems->summary);
    size_t room = sizeof problems->summary - SUMMARY_SPARE - length;
    if (problems->count == 0) {
        snprintf(problems->summary, room, "%.*s", (int)room - 1, first_line);
        problems->shown++;
    } else if (strlen(later_line) + sizeof "\n  " <= room) {
        stpcpy(stpcpy(problems->summary + length, "\n  "), later_line);
        problems->shown++;
    }
}

void bh_problem(bh_problems *problems, const char *format, ...) {
    char raw[768], line[2048];
    int length = snprintf(raw, sizeof raw, "%s%s", problems->where, *problems->where ? ": " : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw + length, sizeof raw - (size_t)length, format, arguments);
    va_end(arguments);

    char *cause = line;
    if (problems->source.path)
        cause = stpcpy(line + bh_text_escape(line, sizeof line / 2, problems->source.path), ": ");
    bh_text_escape(cause, sizeof line - (size_t)(cause - line), raw);
    if (problems->source.report)
        problems->source.report(line, problems->source.user);
    add_to_summary(problems, line, cause);
    problems->count++;
}

size_t bh_problems_enter(bh_problems *problems, const char *key) {
    size_t outer = strlen(problems->where);
    size_t plain = strspn(key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    const char *quote = plain && !key[plain] ? "" : "\"";
    snprintf(problems->where + outer, sizeof problems->where - outer, "%s%s%.80s%s",
             outer ? "." : "", quote, key, quote);
    return outer;
}

void bh_problems_leave(bh_problems *problems, size_t outer) {
    problems->where[outer] = '\0';
}

bool bh_problems_finish(const bh_problems *problems, bh_error *error) {
    if (problems->shown < problems->count)
        return bh_error_set(error, "%s\n  and %zu more", problems->summary,
                            problems->count - problems->shown);
    return !problems->count || bh_error_set(error, "%s", problems->summary);
}

void bh_problem_with_type(bh_problems *problems, const char *wanted, const json_t *found,
                          bool shown) {
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list", [JSON_INTEGER] = "a number",
        [JSON_REAL] = "a number",    [JSON_TRUE] = "true",    [JSON_FALSE] = "false",
        [JSON_NULL] = "null"};
    if (json_is_string(found))
        bh_problem(problems, "expected %s, found the text \"%.40s\"", wanted,
                   shown ? json_string_value(found) : "***");
    else
        bh_problem(problems, "expected %s, found %s", wanted, kinds[json_typeof(found)]);
}

// Levenshtein's, ignoring case, over the first bytes of each word.
static size_t distance_between(const char *a, const char *b) {
    size_t row[BH_NAME_SIZE + 1];
    size_t columns = strnlen(b, BH_NAME_SIZE);
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < BH_NAME_SIZE; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            bool differs = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]);
            size_t best = bh_min(diagonal + differs, bh_min(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[columns];
}

void bh_suggest(bh_suggestion *suggestion, const char *candidate) {
    size_t distance = distance_between(suggestion->typed, candidate);
    // A word that holds the other, as `queue_size` holds `queue`, is as good as one slip.
    if (strcasestr(suggestion->typed, candidate) || strcasestr(candidate, suggestion->typed))
        distance = bh_min(distance, 1);
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = candidate;
        suggestion->distance = distance;
    }
}

void bh_problem_unknown(bh_problems *problems, const char *what, const bh_suggestion *suggestion) {
    if (suggestion->nearest)
        bh_problem(problems, "unknown %s \"%.80s\"; the nearest is \"%s\"", what, suggestion->typed,
                   suggestion->nearest);
    else
        bh_problem(problems, "unknown %s \"%.80s\"", what, suggestion->typed);
}
