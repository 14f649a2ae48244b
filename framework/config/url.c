#include "base/util.h"

#include <bulkhead/config.h>

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/// The parts, and after them their text.
typedef struct {
    bh_url url;
    char *free_space;
    char text[];
} parts;

static parts *new_parts(const char *text, bh_error *error) {
    // The authority is stored twice, whole and split, and each part has a terminator.
    parts *made = malloc(sizeof *made + 2 * strlen(text) + 8);
    if (!made) {
        bh_error_set(error, "out of memory");
        return NULL;
    }
    made->url = (bh_url){"", "", "", "", "", "", ""};
    made->free_space = made->text;
    return made;
}

static char *keep(parts *made, const char *start, const char *end) {
    char *kept = made->free_space;
    size_t length = (size_t)(end - start);
    memcpy(kept, start, length);
    kept[length] = '\0';
    made->free_space += length + 1;
    return kept;
}

static bh_url *finish(parts *made, const char *fault, bh_error *error) {
    if (!fault)
        return &made->url;
    bh_error_set(error, "%s", fault);
    free(made);
    return NULL;
}

static int hex_value(char digit) {
    static const char digits[] = "0123456789abcdef0123456789ABCDEF";
    const char *found = digit ? strchr(digits, digit) : NULL;
    return found ? (int)(found - digits) % 16 : -1;
}

bool bh_url_decode(char *text) {
    char *out = text;
    for (; *text; text++) {
        if (*text != '%') {
            *out++ = *text;
            continue;
        }
        int high = hex_value(text[1]), low = high < 0 ? -1 : hex_value(text[2]);
        if (low < 0 || high + low == 0)
            return false;
        *out++ = (char)(high * 16 + low);
        text += 2;
    }
    *out = '\0';
    return true;
}

static const char *split_host_and_port(parts *made, const char *start, const char *end) {
    const char *text = made->url.authority = keep(made, start, end);
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    const char *rest =
        host + strspn(host, bracketed ? DIGITS "abcdefABCDEF:." : LETTERS DIGITS ".-_");
    made->url.host = keep(made, host, rest);
    if (bracketed && *rest++ != ']')
        return "the IPv6 address is not valid";
    if (!*rest)
        return NULL;
    if (*rest++ != ':')
        return "the host has a character that a host name cannot have";
    made->url.port = rest;
    size_t digits = strspn(rest, DIGITS);
    if (!digits || digits > 5 || rest[digits] || strtol(rest, NULL, 10) > 65535)
        return "the port is not a number up to 65535";
    return NULL;
}

static const char *split_authority(parts *made, const char *start, const char *end) {
    const char *at = memrchr(start, '@', (size_t)(end - start));
    if (at) {
        const char *colon = memchr(start, ':', (size_t)(at - start));
        char *user = keep(made, start, colon ? colon : at);
        char *password = keep(made, colon ? colon + 1 : at, at);
        made->url.user = user;
        made->url.password = password;
        if (!bh_url_decode(user) || !bh_url_decode(password))
            return "a % in the user or password must be written as %25";
    }
    return split_host_and_port(made, at ? at + 1 : start, end);
}

static const char *split_url(parts *made, const char *text) {
    for (const char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            return "a URL cannot have control characters";
    const char *rest = text + strspn(text, LETTERS DIGITS "+-");
    if (!strspn(text, LETTERS) || *rest != ':' || (rest[1] && !rest[1 + strspn(rest + 1, DIGITS)]))
        return "expected a URL that starts with a scheme, such as http://";
    char *scheme = keep(made, text, rest++);
    made->url.scheme = scheme;
    for (; *scheme; scheme++)
        *scheme = (char)(*scheme | 0x20);
    const char *fault = NULL;
    if (strncmp(rest, "//", 2) == 0) {
        const char *start = rest + 2;
        rest = start + strcspn(start, "/?#");
        fault = strchr(rest, '@') ? "a /, ? or # in a password, or an @ in a path, must be "
                                    "percent-encoded"
                                  : split_authority(made, start, rest);
    }
    made->url.path = keep(made, rest, rest + strlen(rest));
    return fault;
}

bh_url *bh_url_parse(const char *text, bh_error *error) {
    parts *made = new_parts(text, error);
    return made ? finish(made, split_url(made, text), error) : NULL;
}

bh_url *bh_address_parse(const char *text, bh_error *error) {
    parts *made = new_parts(text, error);
    if (!made)
        return NULL;
    const char *fault = split_host_and_port(made, text, text + strlen(text));
    if (strchr(text, '/') || (!fault && (!*made->url.host || !*made->url.port)))
        fault = "expected host:port, such as 127.0.0.1:8080";
    return finish(made, fault, error);
}
