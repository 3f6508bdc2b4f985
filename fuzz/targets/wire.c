/* The wire readers by themselves: each walks all that the bytes could mean to it. */
#include "format/wire/flatbuffer.h"
#include "format/wire/flexbuffer.h"
#include "format/wire/json.h"
#include "format/wire/protobuf.h"
#include "format/wire/zip.h"
#include "fuzz.h"

#include <stdlib.h>

enum { DEPTH = 3, BREADTH = 4 };

static void touch(pt_bytes bytes)
{
    fuzz_touch(bytes.data, bytes.size);
}

static void walk_vector(pt_fb_vector vector)
{
    touch(pt_fb_list_bytes(vector));
    size_t places[] = {0, vector.count - 1, vector.count};
    for (size_t i = 0; i < PT_COUNT(places); i++) {
        pt_fb_int_at(vector, places[i]);
        if (vector.width >= sizeof(float))
            pt_fb_real_at(vector, places[i]);
    }
}

static void walk_flatbuffer(pt_fb_table table, int depth)
{
    for (int field = 0; table.at && depth && field < BREADTH; field++) {
        if (!pt_fb_has(table, field))
            continue;
        for (size_t width = 1; width <= sizeof(uint64_t); width *= 2) {
            pt_fb_int(table, field, width, 0);
            walk_vector(pt_fb_list(table, field, width));
        }
        pt_fb_real(table, field, sizeof(double), 0);
        walk_flatbuffer(pt_fb_child(table, field), depth - 1);
        walk_flatbuffer(pt_fb_child_at(pt_fb_tables(table, field), 0), depth - 1);
    }
}

static void walk_flexbuffer(pt_flex value, int depth)
{
    pt_flex_int(value, 0);
    pt_flex_real(pt_flex_get(value, "max_detections"), 0);
    size_t count = depth ? pt_flex_count(value) : 0;
    for (size_t i = 0; i < count && i < BREADTH; i++)
        walk_flexbuffer(pt_flex_at(value, i % 2 ? count - i : i), depth - 1);
}

static void walk_protobuf(pt_pb message, int depth)
{
    for (uint32_t field = 1; depth && field < BREADTH; field++) {
        uint64_t bits = pt_pb_uint(message, field);
        touch(pt_pb_string(message, field));
        for (size_t width = 0; width <= sizeof bits; width += sizeof(float))
            for (pt_pb_numbers numbers = {message, field, width};
                 pt_pb_next_number(&numbers, &bits);)
                continue;
        for (pt_pb rest = message, item; pt_pb_next(&rest, field, &item);)
            walk_protobuf(item, depth - 1);
    }
}

static void walk_json(const pt_json *value)
{
    touch(pt_json_text(value));
    pt_json_uint(pt_json_get(value, "size"));
    for (size_t i = 0; i < pt_json_count(value); i++) {
        touch(pt_json_item(value, i)->key);
        walk_json(pt_json_item(value, i));
    }
}

static void parse_json(pt_bytes text)
{
    fuzz_heap heap = {0};
    pt_arena arena = {fuzz_allocator(&heap)};
    const pt_json *root;
    pteron_error err;
    if (fuzz_succeeded(pt_json_parse(&arena, text, "the input", &root, &err), &err))
        walk_json(root);
    pt_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pt_bytes bytes = fuzz_next_file(&(pt_bytes){data, size});
    bool damaged = false;
    walk_flatbuffer(pt_fb_root(&(pt_fb){.span.bytes = bytes}), DEPTH);
    walk_flexbuffer(pt_flex_root(bytes), DEPTH);
    walk_protobuf((pt_pb){bytes, &damaged}, DEPTH);
    parse_json(bytes);
    pt_zip zip = pt_zip_open((pt_span){bytes}, NULL);
    touch(pt_zip_find(&zip, pt_name_of("labels.txt")));
    free((void *)bytes.data);
    return 0;
}
