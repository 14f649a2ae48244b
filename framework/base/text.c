#include "base/text.h"

#include <stdio.h>

size_t bh_text_escape(char *out, size_t size, const char *text) {
    size_t length = 0;
    for (; *text && length + sizeof "\\xNN" <= size; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte == 0x7f)
            length += (size_t)snprintf(out + length, size - length, "\\x%02x", byte);
        else
            out[length++] = *text;
    }
    out[length] = '\0';
    return length;
}
