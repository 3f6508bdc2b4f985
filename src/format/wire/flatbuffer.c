#include "format/wire/flatbuffer.h"
#include "format/wire/bits.h"

static bool inside(pt_fb *fb, uint64_t at, uint64_t size)
{
    pt_bytes part;
    if (pt_bytes_part(fb->span.bytes, at, size, &part))
        return true;
    fb->damaged = true;
    return false;
}

pt_bytes pt_fb_read(pt_fb *fb, pt_span span)
{
    pt_bytes bytes = pt_span_read(span, fb->reading);
    fb->damaged |= bytes.size != span.bytes.size;
    return bytes;
}

static uint64_t read_uint(pt_fb *fb, uint64_t at, size_t width)
{
    if (!inside(fb, at, width))
        return 0;
    if (!fb->span.source)
        return pt_bytes_uint(fb->span.bytes, at, width);
    pt_span number;
    pt_span_part(fb->span, at, width, &number);
    return pt_bytes_uint(pt_fb_read(fb, number), 0, width);
}

/* Where the offset stored at `at` leads. Every object begins with four bytes. */
static size_t follow(pt_fb *fb, size_t at)
{
    uint64_t target = at + read_uint(fb, at, 4);
    if (target == at)
        fb->damaged = true;
    return target != at && inside(fb, target, 4) ? (size_t)target : 0;
}

static size_t field_at(pt_fb_table table, int field)
{
    if (!table.at)
        return 0;
    uint64_t vtable = table.at - (uint64_t)pt_bits_as_signed(read_uint(table.fb, table.at, 4), 4);
    uint64_t entry = 4 + 2 * (uint64_t)field;
    if (entry + 2 > read_uint(table.fb, vtable, 2))
        return 0;
    size_t offset = (size_t)read_uint(table.fb, vtable + entry, 2);
    return offset ? table.at + offset : 0;
}

static size_t element_at(pt_fb_vector vector, size_t index)
{
    if (index < vector.count)
        return vector.at + index * vector.width;
    if (vector.fb)
        vector.fb->damaged = true;
    return 0;
}

static pt_fb_table table_from(pt_fb *fb, size_t offset_at)
{
    return (pt_fb_table){fb, offset_at ? follow(fb, offset_at) : 0};
}

static pt_fb_vector vector_from(pt_fb *fb, size_t offset_at, size_t width)
{
    size_t at = offset_at ? follow(fb, offset_at) : 0;
    uint64_t count = at ? read_uint(fb, at, 4) : 0;
    if (!at || !inside(fb, at + 4, count * width))
        return (pt_fb_vector){fb, 0, 0, width};
    return (pt_fb_vector){fb, at + 4, (size_t)count, width};
}

pt_fb_table pt_fb_root(pt_fb *fb)
{
    return (pt_fb_table){fb, follow(fb, 0)};
}

bool pt_fb_has(pt_fb_table table, int field)
{
    return field_at(table, field) != 0;
}

uint64_t pt_fb_uint(pt_fb_table table, int field, size_t width, uint64_t absent)
{
    size_t at = field_at(table, field);
    return at ? read_uint(table.fb, at, width) : absent;
}

int64_t pt_fb_int(pt_fb_table table, int field, size_t width, int64_t absent)
{
    size_t at = field_at(table, field);
    return at ? pt_bits_as_signed(read_uint(table.fb, at, width), width) : absent;
}

double pt_fb_real(pt_fb_table table, int field, size_t width, double absent)
{
    size_t at = field_at(table, field);
    return at ? pt_bits_as_real(read_uint(table.fb, at, width), width) : absent;
}

pt_fb_table pt_fb_child(pt_fb_table table, int field)
{
    return table_from(table.fb, field_at(table, field));
}

pt_bytes pt_fb_string(pt_fb_table table, int field)
{
    return pt_fb_list_bytes(pt_fb_list(table, field, 1));
}

pt_fb_vector pt_fb_list(pt_fb_table table, int field, size_t width)
{
    return vector_from(table.fb, field_at(table, field), width);
}

pt_span pt_fb_list_span(pt_fb_vector vector)
{
    pt_span span = {0};
    if (vector.at)
        pt_span_part(vector.fb->span, vector.at, vector.count * vector.width, &span);
    return span;
}

pt_bytes pt_fb_list_bytes(pt_fb_vector vector)
{
    return vector.at ? pt_fb_read(vector.fb, pt_fb_list_span(vector)) : (pt_bytes){0};
}

uint64_t pt_fb_uint_at(pt_fb_vector vector, size_t index)
{
    size_t at = element_at(vector, index);
    return at ? read_uint(vector.fb, at, vector.width) : 0;
}

int64_t pt_fb_int_at(pt_fb_vector vector, size_t index)
{
    uint64_t bits = pt_fb_uint_at(vector, index);
    return bits ? pt_bits_as_signed(bits, vector.width) : 0;
}

double pt_fb_real_at(pt_fb_vector vector, size_t index)
{
    return pt_bits_as_real(pt_fb_uint_at(vector, index), vector.width);
}

pt_fb_table pt_fb_child_at(pt_fb_vector vector, size_t index)
{
    return table_from(vector.fb, element_at(vector, index));
}
