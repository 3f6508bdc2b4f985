#include "report.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2, NOT_A_CHARACTER = 0xfffd };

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
    return code >= ' ' && (code < 0x7f || code >= 0xa0) && code != NOT_A_CHARACTER;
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

void print_json(const char *text)
{
    putchar('"');
    while (*text) {
        const char *start = text;
        uint32_t code = next_character(&text);
        if (is_printable(code) && code != '"' && code != '\\')
            fwrite(start, 1, (size_t)(text - start), stdout);
        else
            printf("\\u%04" PRIx32, code);
    }
    putchar('"');
}

static void print_failure(const char *format, va_list args) PRINTF_LIKE(1, 0);
static void print_failure(const char *format, va_list args)
{
    char line[4096];
    vsnprintf(line, sizeof line, format, args);
    fflush(stdout);
    fputs("pteron: ", stderr);
    print_text(stderr, line);
}

/* _Exit, because a driver's exit handlers are not safe to run while its device is open. */
void refuse(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_failure(format, args);
    va_end(args);
    fputs("\n", stderr);
    _Exit(EXIT_REFUSED);
}

void refuse_usage(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_failure(format, args);
    va_end(args);
    fputs(" (see pteron --help)\n", stderr);
    _Exit(EXIT_USAGE);
}

void require(pteron_status status, const pteron_error *err)
{
    if (status != PTERON_OK)
        refuse("%s", err->message);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        refuse("out of memory: could not allocate %.0f bytes", (double)count * (double)size);
    return memory;
}
