#include "format/wire/protobuf.h"
#include "format/wire/bits.h"

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
enum { WIRE_TYPE_BITS = 3, LONGEST_VARINT = 10 };

typedef struct record {
    uint64_t field;
    unsigned wire;
    uint64_t number;
    pt_bytes bytes; /* Empty unless the wire type is WIRE_BYTES. */
} record;

static bool take_varint(pt_bytes *rest, uint64_t *number)
{
    pt_bytes taken;
    *number = 0;
    for (size_t i = 0; i < rest->size && i < LONGEST_VARINT; i++) {
        *number |= (uint64_t)(rest->data[i] & 0x7f) << (7 * i);
        if (rest->data[i] < 0x80)
            return pt_take_bytes(rest, i + 1, &taken);
    }
    return false;
}

static bool take_number(pt_bytes *rest, size_t width, uint64_t *number)
{
    if (!width)
        return take_varint(rest, number);
    pt_bytes taken;
    *number = pt_bytes_uint(*rest, 0, width);
    return pt_take_bytes(rest, width, &taken);
}

static bool take_record(pt_bytes *rest, record *out)
{
    uint64_t tag, size;
    if (!take_varint(rest, &tag))
        return false;
    *out = (record){tag >> WIRE_TYPE_BITS, tag & ((1U << WIRE_TYPE_BITS) - 1)};
    switch (out->wire) {
    case WIRE_VARINT: return take_varint(rest, &out->number);
    case WIRE_FIXED64: return take_number(rest, sizeof(uint64_t), &out->number);
    case WIRE_FIXED32: return take_number(rest, sizeof(uint32_t), &out->number);
    case WIRE_BYTES: return take_varint(rest, &size) && pt_take_bytes(rest, size, &out->bytes);
    default: return false;
    }
}

static bool damage(pt_pb *rest)
{
    *rest->damaged = true;
    rest->bytes = (pt_bytes){0};
    return false;
}

static bool next_record(pt_pb *rest, uint32_t field, record *out)
{
    while (rest->bytes.size) {
        if (!take_record(&rest->bytes, out) || !out->field)
            return damage(rest);
        if (out->field == field)
            return true;
    }
    return false;
}

static record last_record(pt_pb message, uint32_t field)
{
    record last = {0};
    for (record next; next_record(&message, field, &next);)
        last = next;
    return last;
}

bool pt_pb_has(pt_pb message, uint32_t field)
{
    record first;
    return next_record(&message, field, &first);
}

uint64_t pt_pb_uint(pt_pb message, uint32_t field)
{
    return last_record(message, field).number;
}

pt_bytes pt_pb_string(pt_pb message, uint32_t field)
{
    return last_record(message, field).bytes;
}

pt_pb pt_pb_child(pt_pb message, uint32_t field)
{
    return (pt_pb){pt_pb_string(message, field), message.damaged};
}

bool pt_pb_next(pt_pb *rest, uint32_t field, pt_pb *item)
{
    record next;
    *item = (pt_pb){.damaged = rest->damaged};
    if (!next_record(rest, field, &next))
        return false;
    item->bytes = next.bytes;
    return next.wire == WIRE_BYTES || damage(rest);
}

bool pt_pb_next_number(pt_pb_numbers *numbers, uint64_t *bits)
{
    while (!numbers->packed.size) {
        record next;
        if (!next_record(&numbers->rest, numbers->field, &next))
            return false;
        *bits = next.number;
        if (next.wire != WIRE_BYTES)
            return true;
        numbers->packed = next.bytes;
    }
    return take_number(&numbers->packed, numbers->width, bits) || damage(&numbers->rest);
}
