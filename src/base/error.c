#include "base/error.h"

#include <stdio.h>
#include <string.h>

void pt_error_vset(pteron_error *err, pteron_status status, const char *format, va_list args)
{
    if (!err)
        return;
    char message[sizeof err->message]; /* An argument may be the sentence that is being replaced. */
    if (vsnprintf(message, sizeof message, format, args) >= (int)sizeof message)
        memcpy(message + sizeof message - sizeof "...", "...", sizeof "...");
    for (char *c = message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    err->status = status;
    memcpy(err->message, message, strlen(message) + 1);
}

void pt_error_set(pteron_error *err, pteron_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pt_error_vset(err, status, format, args);
    va_end(args);
}

void pt_error_prefix(pteron_error *err, const char *format, ...)
{
    if (!err)
        return;
    char place[sizeof err->message / 2];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(place, sizeof place, format, args);
    va_end(args);
    pt_error_set(err, err->status, "%s: %s", place, err->message);
}

void pt_append(char *buffer, size_t size, const char *format, ...)
{
    size_t used = strlen(buffer);
    va_list args;
    va_start(args, format);
    (void)vsnprintf(buffer + used, size - used, format, args);
    va_end(args);
}

pt_text pt_type_text(pteron_dtype dtype, int rank, const int64_t *shape)
{
    pt_text t = {""};
    pt_append(t.text, sizeof t.text, "%s[", pteron_dtype_name(dtype));
    for (int i = 0; i < rank && i < PTERON_MAX_RANK; i++)
        pt_append(t.text, sizeof t.text, "%s%" PRId64, i ? ", " : "", shape[i]);
    pt_append(t.text, sizeof t.text, "]");
    return t;
}
