#include "text.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

enum { NOT_A_CHARACTER = 0xfffd };

void append(phrase *p, const char *format, ...)
{
    size_t used = strlen(p->text);
    va_list args;
    va_start(args, format);
    vsnprintf(p->text + used, sizeof p->text - used, format, args);
    va_end(args);
}

phrase type_phrase(pteron_dtype dtype, int rank, const int64_t *shape)
{
    phrase p = {""};
    append(&p, "%s[", pteron_dtype_name(dtype));
    for (int i = 0; i < rank; i++)
        append(&p, "%s%" PRId64, i ? ", " : "", shape[i]);
    append(&p, "]");
    return p;
}

phrase input_phrase(const pteron_tensor_info *info)
{
    phrase p = {""};
    append(&p, "input '%.200s' is %s", info->name,
           type_phrase(info->dtype, info->rank, info->shape).text);
    return p;
}

phrase names_in(signature side)
{
    phrase names = {""};
    for (size_t i = 0; i < side.count; i++)
        append(&names, "%s'%s'", i ? ", " : "", side.infos[i]->name);
    return names;
}

/* Steps over one character of UTF-8, or over one byte that starts none. */
static uint32_t next_character(const char **text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return NOT_A_CHARACTER;
    int more = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x3fU >> more);
    for (int i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return NOT_A_CHARACTER;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return NOT_A_CHARACTER;
    *text += more;
    return code;
}

static bool is_printable(uint32_t code)
{
    static const uint32_t hidden[][2] = {
        {0, 0x1f},        /* The controls that start a terminal's escapes... */
        {0x7f, 0x9f},     /* ...and their 8-bit forms. */
        {0x61c, 0x61c},   /* The marks of direction: Arabic's... */
        {0x200e, 0x200f}, /* ...and the other two. */
        {0x2028, 0x202e}, /* Line separators, and what turns the rest of a line around... */
        {0x2066, 0x2069}, /* ...or a part of it. */
        {NOT_A_CHARACTER, NOT_A_CHARACTER},
    };
    for (size_t i = 0; i < COUNT(hidden); i++)
        if (code >= hidden[i][0] && code <= hidden[i][1])
            return false;
    return true;
}

void print_text(FILE *stream, const char *text)
{
    while (*text) {
        const char *start = text;
        if (is_printable(next_character(&text)))
            fwrite(start, 1, (size_t)(text - start), stream);
        else
            fputc('?', stream);
    }
}

void print_json(FILE *stream, const char *text)
{
    fputc('"', stream);
    while (*text) {
        const char *start = text;
        uint32_t code = next_character(&text);
        if (is_printable(code) && code != '"' && code != '\\')
            fwrite(start, 1, (size_t)(text - start), stream);
        else
            fprintf(stream, "\\u%04" PRIx32, code);
    }
    fputc('"', stream);
}

void print_json_number(double number)
{
    if (isfinite(number))
        printf("%.*g", (double)(float)number == number ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG, number);
    else
        fputs("null", stdout);
}

void print_type_as_json(const char *name, pteron_dtype dtype, int rank, const int64_t *shape)
{
    fputs("\"name\": ", stdout);
    print_json(stdout, name);
    printf(", \"dtype\": \"%s\", \"shape\": [", pteron_dtype_name(dtype));
    for (int i = 0; i < rank; i++)
        printf("%s%" PRId64, i ? ", " : "", shape[i]);
    putchar(']');
}
