/* A FlatBuffers reader that checks every offset.
 *
 * A read never fails. One that would leave the buffer yields zero or nothing and sets `damaged`,
 * which the caller tests once it has read a unit of the file. Fields are numbered from 0 in the
 * order of the schema, where a union takes two numbers: its tag, then its table. */
#ifndef PT_FORMAT_WIRE_FLATBUFFER_H
#define PT_FORMAT_WIRE_FLATBUFFER_H

#include "base/span.h"

/* For a buffer in memory, `span.bytes` is all that need be set. A failed read counts as damage. */
typedef struct pt_fb {
    pt_span span;
    pt_reading *reading;
    bool damaged;
} pt_fb;

/* Every field of an absent table is absent. */
typedef struct pt_fb_table {
    pt_fb *fb;
    size_t at; /* 0: absent. */
} pt_fb_table;

/* An absent vector is empty. All `count` elements lie inside the buffer. */
typedef struct pt_fb_vector {
    pt_fb *fb;
    size_t at; /* 0: absent. */
    size_t count;
    size_t width; /* Bytes an element. */
} pt_fb_vector;

pt_fb_table pt_fb_root(pt_fb *fb);

bool pt_fb_has(pt_fb_table table, int field);

/* A number of `width` bytes, or `absent`, which is the schema's default. */
uint64_t pt_fb_uint(pt_fb_table table, int field, size_t width, uint64_t absent);
int64_t pt_fb_int(pt_fb_table table, int field, size_t width, int64_t absent);
double pt_fb_real(pt_fb_table table, int field, size_t width, double absent);

pt_fb_table pt_fb_child(pt_fb_table table, int field);
pt_bytes pt_fb_string(pt_fb_table table, int field); /* Also for a vector of bytes. */

/* `width` is 4 for a vector of tables or strings. */
pt_fb_vector pt_fb_list(pt_fb_table table, int field, size_t width);
pt_bytes pt_fb_list_bytes(pt_fb_vector vector);

/* Where the elements lie, for contents that may be large and not all needed. */
pt_span pt_fb_list_span(pt_fb_vector vector);

/* The contents of any part of the model's files. */
pt_bytes pt_fb_read(pt_fb *fb, pt_span span);

/* An index past the end is damage. */
uint64_t pt_fb_uint_at(pt_fb_vector vector, size_t index);
int64_t pt_fb_int_at(pt_fb_vector vector, size_t index);
double pt_fb_real_at(pt_fb_vector vector, size_t index);
pt_fb_table pt_fb_child_at(pt_fb_vector vector, size_t index);

/* Shorthands for the usual fields, whose default is zero. */
#define pt_fb_bool(table, field) (pt_fb_uint((table), (field), 1, 0) != 0)
#define pt_fb_u8(table, field) ((uint8_t)pt_fb_uint((table), (field), 1, 0))
#define pt_fb_u32(table, field) ((uint32_t)pt_fb_uint((table), (field), 4, 0))
#define pt_fb_u64(table, field) pt_fb_uint((table), (field), 8, 0)
#define pt_fb_i32(table, field) ((int32_t)pt_fb_int((table), (field), 4, 0))
#define pt_fb_i64(table, field) pt_fb_int((table), (field), 8, 0)
#define pt_fb_f32(table, field) ((float)pt_fb_real((table), (field), 4, 0))
#define pt_fb_tables(table, field) pt_fb_list((table), (field), 4)

#endif
