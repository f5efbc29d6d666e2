// The functions of legacy_stdio_definitions.lib that the simulator calls. ucrtbase.dll has only their common parts.

#include <stdarg.h>
#include <stddef.h>

void *__acrt_iob_func(unsigned stream);
int __stdio_common_vfprintf(size_t options, void *stream, const char *format, void *locale, va_list values);
int __stdio_common_vsprintf(size_t options, char *text, size_t room, const char *format, void *locale, va_list values);

enum { STANDARD_OUTPUT = 1, AS_IN_C99 = 2 };

int printf(const char *format, ...) {
    va_list values;
    va_start(values, format);
    int length = __stdio_common_vfprintf(0, __acrt_iob_func(STANDARD_OUTPUT), format, NULL, values);
    va_end(values);
    return length;
}

int snprintf(char *text, size_t room, const char *format, ...) {
    va_list values;
    va_start(values, format);
    int length = __stdio_common_vsprintf(AS_IN_C99, text, room, format, NULL, values);
    va_end(values);
    return length;
}

// rustc calls them as it would a DLL's.
const void *__imp_printf = printf, *__imp_snprintf = snprintf;
