#include "apply/error.h"

GQuark apply_error_quark(void)
{
    return g_quark_from_static_string("outbox-apply-error");
}

bool apply_fail(GError **error, ApplyError code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(APPLY_ERROR, (int)code, format, arguments));
    va_end(arguments);
    return false;
}
