#include "core/error.h"

GQuark outbox_error_quark(void)
{
    return g_quark_from_static_string("outbox-error");
}

bool outbox_fail(GError **error, OutboxError code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(OUTBOX_ERROR, (int)code, format, arguments));
    va_end(arguments);
    return false;
}
