/* The little JSON that model files hold: manifests, indexes and lists of names. */
#ifndef PT_FORMAT_WIRE_JSON_H
#define PT_FORMAT_WIRE_JSON_H

#include "base/memory.h"
#include "base/names.h"

/* Every function takes NULL, and any kind of value, as something empty. */
typedef struct pt_json {
    pt_bytes key;  /* Of a member of an object. */
    pt_bytes text; /* Of a string or a number. */
    size_t count;  /* Of an array's items or an object's members. */
    struct pt_json *items;
} pt_json;

/* `name` is for the error. */
pteron_status pt_json_parse(pt_arena *arena, pt_bytes text, const char *name, const pt_json **out,
                            pteron_error *err);

size_t pt_json_count(const pt_json *value);
const pt_json *pt_json_item(const pt_json *value, uint64_t index);
const pt_json *pt_json_member(const pt_json *value, pt_bytes key);
const pt_json *pt_json_get(const pt_json *value, const char *key);

pt_bytes pt_json_text(const pt_json *value);
uint64_t pt_json_uint(const pt_json *value); /* UINT64_MAX for anything else. */

#endif
