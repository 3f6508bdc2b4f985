#include "format/wire/json.h"

#include "base/checked.h"

#include <limits.h>

#define JSMN_STATIC
#define JSMN_STRICT
#define JSMN_PARENT_LINKS
#include <jsmn.h>

/* jsmn takes quadratic time over deep nesting, so the size is bounded before it builds anything. */
enum { DEEPEST = 32, MOST_TOKENS = 1 << 14 };

typedef struct converter {
    pt_arena *arena;
    uint8_t *text; /* A copy, in which strings are unescaped where they lie. */
    const jsmntok_t *next, *end;
    bool out_of_memory;
} converter;

/* Names and paths have no escapes but these: Apple's writer puts a backslash before each slash. */
static pt_bytes take_text(converter *c)
{
    const jsmntok_t *token = c->next++;
    uint8_t *start = c->text + token->start;
    size_t size = 0;
    for (int at = token->start; at < token->end; at++) {
        if (c->text[at] == '\\' && strchr("/\\\"", c->text[at + 1]))
            at++;
        start[size++] = c->text[at];
    }
    return (pt_bytes){start, size};
}

static bool convert(converter *c, pt_json *value, int depth)
{
    if (c->next == c->end || depth > DEEPEST)
        return false;
    bool is_object = c->next->type == JSMN_OBJECT;
    if (!is_object && c->next->type != JSMN_ARRAY) {
        value->text = take_text(c);
        return true;
    }
    value->count = (size_t)c->next++->size;
    value->items = PT_NEW(c->arena, pt_json, value->count);
    c->out_of_memory = !value->items;
    for (size_t i = 0; value->items && i < value->count; i++) {
        if (is_object && (c->next == c->end || c->next->type != JSMN_STRING))
            return false;
        if (is_object)
            value->items[i].key = take_text(c);
        if (!convert(c, &value->items[i], depth + 1))
            return false;
    }
    return !c->out_of_memory;
}

static int tokenize(pt_bytes text, jsmntok_t *tokens, int count)
{
    jsmn_parser parser;
    jsmn_init(&parser);
    return jsmn_parse(&parser, (const char *)text.data, text.size, tokens, (unsigned)count);
}

pteron_status pt_json_parse(pt_arena *arena, pt_bytes text, const char *name, const pt_json **out,
                            pteron_error *err)
{
    int count = text.size < INT_MAX ? tokenize(text, NULL, 0) : 0;
    if (count <= 0)
        return pt_fail(err, PTERON_BAD_MODEL, "%s is not valid JSON", name);
    if (count > MOST_TOKENS)
        return pt_fail(err, PTERON_UNSUPPORTED, "%s has %d values, and the limit is %d", name,
                       count, MOST_TOKENS);
    jsmntok_t *tokens = PT_NEW(arena, jsmntok_t, (size_t)count);
    pt_json *root = PT_NEW(arena, pt_json, 1);
    converter c = {arena, (uint8_t *)pt_arena_string(arena, text), tokens};
    if (!tokens || !root || !c.text)
        return pt_fail_memory(err, text.size);
    c.end = tokens + count;
    *out = root;
    if (tokenize(text, tokens, count) == count && convert(&c, root, 0))
        return PTERON_OK;
    return c.out_of_memory ? pt_fail_memory(err, text.size)
                           : pt_fail(err, PTERON_BAD_MODEL, "%s is not valid JSON", name);
}

size_t pt_json_count(const pt_json *value)
{
    return value ? value->count : 0;
}

const pt_json *pt_json_item(const pt_json *value, uint64_t index)
{
    return index < pt_json_count(value) ? &value->items[index] : NULL;
}

const pt_json *pt_json_member(const pt_json *value, pt_bytes key)
{
    for (size_t i = 0; i < pt_json_count(value); i++)
        if (pt_name_same(value->items[i].key, key))
            return &value->items[i];
    return NULL;
}

const pt_json *pt_json_get(const pt_json *value, const char *key)
{
    return pt_json_member(value, pt_name_of(key));
}

pt_bytes pt_json_text(const pt_json *value)
{
    return value ? value->text : (pt_bytes){0};
}

uint64_t pt_json_uint(const pt_json *value)
{
    pt_bytes digits = pt_json_text(value);
    uint64_t number = 0;
    for (size_t i = 0; i < digits.size; i++) {
        unsigned digit = digits.data[i] - (unsigned)'0';
        if (digit > 9 || !pt_checked_mul(number, 10, &number) ||
            !pt_checked_add(number, digit, &number))
            return UINT64_MAX;
    }
    return digits.size ? number : UINT64_MAX;
}
