/* A Protocol Buffers reader that checks every length.
 *
 * A read never fails. One that would leave its message yields zero or nothing and sets *damaged,
 * which the caller tests once it has read a unit of the file. An absent message is an empty one. */
#ifndef PT_FORMAT_WIRE_PROTOBUF_H
#define PT_FORMAT_WIRE_PROTOBUF_H

#include "base/bytes.h"

typedef struct pt_pb {
    pt_bytes bytes;
    bool *damaged;
} pt_pb;

/* Where a field that is not repeated comes more than once, the last one counts. */
bool pt_pb_has(pt_pb message, uint32_t field);
uint64_t pt_pb_uint(pt_pb message, uint32_t field);
pt_pb pt_pb_child(pt_pb message, uint32_t field);
pt_bytes pt_pb_string(pt_pb message, uint32_t field);

/* The items of a repeated field of messages or strings. Each call of pt_pb_next drops what it has
 * read from `rest`, and it is false after the last. */
bool pt_pb_next(pt_pb *rest, uint32_t field, pt_pb *item);

/* A map is a repeated message with these two fields. */
enum { PT_PB_KEY = 1, PT_PB_VALUE = 2 };

/* A walk over a repeated field of numbers, packed or not. To begin one, set the first three. */
typedef struct pt_pb_numbers {
    pt_pb rest;
    uint32_t field;
    size_t width; /* 4 or 8 bytes, or 0 for varints. */
    pt_bytes packed;
} pt_pb_numbers;

bool pt_pb_next_number(pt_pb_numbers *numbers, uint64_t *bits);

#endif
