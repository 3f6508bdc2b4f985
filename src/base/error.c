#include "base/error.h"

#include <stdio.h>
#include <string.h>

/* Controls, and what breaks a line or changes the direction of the text around it. */
static bool is_shown(uint32_t code)
{
    static const uint32_t hidden[][2] = {
        {0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},   {0x200e, 0x200f},
        {0x2028, 0x202e}, {0x2066, 0x2069}, {0xd800, 0xdfff}, {0x110000, UINT32_MAX},
    };
    for (size_t i = 0; i < PT_COUNT(hidden); i++)
        if (code >= hidden[i][0] && code <= hidden[i][1])
            return false;
    return true;
}

/* The length of the UTF-8 character at `text`; 0 if it is malformed or is not to be shown. */
static size_t printable_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = 0;
    while (*text << length & 0x80)
        length++;
    if (length == 0)
        return is_shown(*text);
    if (length == 1 || length >= PT_COUNT(least))
        return 0;
    uint32_t code = *text & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if (text[i] >> 6 != 2)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code >= least[length] && is_shown(code) ? length : 0;
}

static void make_printable(char *text)
{
    while (*text) {
        size_t length = printable_length((const unsigned char *)text);
        if (!length)
            *text++ = '?';
        text += length;
    }
}

void pt_error_vset(pteron_error *err, pteron_status status, const char *format, va_list args)
{
    if (!err)
        return;
    char message[sizeof err->message]; /* An argument may be the sentence that is being replaced. */
    if (vsnprintf(message, sizeof message, format, args) >= (int)sizeof message)
        memcpy(message + sizeof message - sizeof "...", "...", sizeof "...");
    make_printable(message);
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
