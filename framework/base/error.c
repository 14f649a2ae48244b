#include <bulkhead/base.h>

#include <stdarg.h>
#include <stdio.h>

const char *bh_status_name(bh_status status) {
    static const char *const names[BH_STATUS_COUNT] = {
        [BH_OK] = "ok",
        [BH_FAILED] = "failed",
        [BH_REJECTED] = "rejected",
        [BH_EXPIRED] = "expired",
        [BH_TIMED_OUT] = "timed_out",
        [BH_CANCELLED] = "cancelled",
        [BH_CIRCUIT_OPEN] = "circuit_open",
        [BH_CLOSED] = "closed",
    };
    return (unsigned)status < BH_STATUS_COUNT ? names[status] : "unknown";
}

bool bh_error_set(bh_error *error, const char *format, ...) {
    if (!error)
        return false;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}
