#include "http/propagation.h"

#include "base/random.h"

enum {
    MAX_TIMEOUT_DIGITS = 8,
    MAX_TIMEOUT_VALUE = 99999999,
};

static const char hex_digits[] = "0123456789abcdef";

static const struct {
    char letter;
    uint64_t ns;
} units[] = {{'n', 1},         {'u', 1000},           {'m', BH_MS},
             {'S', BH_SECOND}, {'M', 60 * BH_SECOND}, {'H', 3600 * BH_SECOND}};

bool bh_timeout_parse(const char *text, uint64_t *timeout_ns) {
    size_t digits = text ? strspn(text, "0123456789") : 0;
    if (!digits || digits > MAX_TIMEOUT_DIGITS || !text[digits] || text[digits + 1])
        return false;
    uint64_t value = strtoull(text, NULL, 10);
    for (size_t i = 0; i < BH_COUNT(units); i++) {
        if (units[i].letter == text[digits]) {
            *timeout_ns = bh_min(value, INT64_MAX / units[i].ns) * units[i].ns;
            return true;
        }
    }
    return false;
}

void bh_timeout_write(bh_buffer *out, uint64_t timeout_ns) {
    size_t unit = timeout_ns < 10 * BH_MS ? 1 : 2;
    while (timeout_ns / units[unit].ns > MAX_TIMEOUT_VALUE)
        unit++;
    bh_buffer_add_number(out, timeout_ns / units[unit].ns);
    bh_buffer_add(out, &units[unit].letter, 1);
}

// Reads lower-case hex and what follows it. NULL on a mismatch, and passes a NULL `text` on.
static const char *read_hex(const char *text, uint8_t *bytes, size_t size) {
    if (!text || strspn(text, hex_digits) != 2 * size)
        return NULL;
    for (size_t i = 0; i < 2 * size; i++)
        bytes[i / 2] =
            (uint8_t)(bytes[i / 2] << 4 | (text[i] <= '9' ? text[i] - '0' : text[i] - 'a' + 10));
    return text + 2 * size;
}

static const char *after_dash(const char *text) {
    return text && *text == '-' ? text + 1 : NULL;
}

bool bh_trace_parse(const char *text, bh_trace *trace) {
    static const bh_trace zero;
    if (!text)
        return false;
    bh_trace read = {0};
    uint8_t version = 0;
    text = after_dash(read_hex(text, &version, 1));
    text = after_dash(read_hex(text, read.id, sizeof read.id));
    text = after_dash(read_hex(text, read.parent, sizeof read.parent));
    text = read_hex(text, &read.flags, 1);
    // A later version may add fields.
    if (!text || version == 0xff || (*text && (version == 0 || *text != '-')) ||
        memcmp(read.id, zero.id, sizeof read.id) == 0 ||
        memcmp(read.parent, zero.parent, sizeof read.parent) == 0)
        return false;
    *trace = read;
    return true;
}

static char *write_hex(char *out, const uint8_t *bytes, size_t size) {
    *out++ = '-';
    for (size_t i = 0; i < size; i++) {
        *out++ = hex_digits[bytes[i] / 16];
        *out++ = hex_digits[bytes[i] % 16];
    }
    return out;
}

void bh_trace_write(bh_buffer *out, const bh_trace *trace) {
    char text[64] = "00";
    char *end = write_hex(text + 2, trace->id, sizeof trace->id);
    end = write_hex(end, trace->parent, sizeof trace->parent);
    end = write_hex(end, &trace->flags, 1);
    bh_buffer_add(out, text, (size_t)(end - text));
}

bh_trace bh_trace_new(uint64_t *random_state) {
    uint64_t words[] = {bh_random(random_state), bh_random(random_state),
                        bh_random(random_state) | 1};
    bh_trace trace = {0};
    memcpy(trace.id, words, sizeof trace.id);
    memcpy(trace.parent, words + 2, sizeof trace.parent);
    return trace;
}
