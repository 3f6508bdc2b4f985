#include "format/wire/flexbuffer.h"
#include "format/wire/bits.h"

#include <math.h>

enum {
    TYPE_INT = 1,
    TYPE_UINT = 2,
    TYPE_FLOAT = 3,
    TYPE_INDIRECT_INT = 6,
    TYPE_INDIRECT_FLOAT = 8,
    TYPE_MAP = 9,
    TYPE_VECTOR = 10,
    TYPE_VECTOR_INT = 11,
    TYPE_VECTOR_FLOAT = 13,
    TYPE_VECTOR_INT2 = 16, /* Then uint and float, and the same three for lengths 3 and 4. */
    TYPE_VECTOR_FLOAT4 = 24,
    TYPE_BOOL = 26,
    TYPE_VECTOR_BOOL = 36,
    NUMBER_TYPES = 3,
};

static bool is_width(uint64_t width)
{
    return width == 1 || width == 2 || width == 4 || width == 8;
}

static pt_flex value_at(pt_bytes bytes, uint64_t at, uint8_t width, uint64_t packed_type)
{
    pt_bytes part;
    if (!is_width(width) || !pt_bytes_part(bytes, at, width, &part))
        return (pt_flex){0};
    return (pt_flex){bytes, (size_t)at, (uint8_t)(packed_type >> 2), width,
                     (uint8_t)(1U << (packed_type & 3))};
}

/* Offsets count backwards. One that is too long wraps to a place outside the buffer. */
static uint64_t follow(pt_bytes bytes, uint64_t at, size_t width)
{
    return at - pt_bytes_uint(bytes, at, width);
}

pt_flex pt_flex_root(pt_bytes bytes)
{
    uint8_t width = (uint8_t)pt_bytes_uint(bytes, (uint64_t)bytes.size - 1, 1);
    uint64_t type_at = (uint64_t)bytes.size - 2;
    return value_at(bytes, type_at - width, width, pt_bytes_uint(bytes, type_at, 1));
}

static bool has_fixed_length(pt_flex vector)
{
    return vector.type >= TYPE_VECTOR_INT2 && vector.type <= TYPE_VECTOR_FLOAT4;
}

/* The type that all the elements have, or 0 if each has its own. */
static int element_type(pt_flex vector)
{
    if (vector.type >= TYPE_VECTOR_INT && vector.type <= TYPE_VECTOR_FLOAT)
        return TYPE_INT + vector.type - TYPE_VECTOR_INT;
    if (has_fixed_length(vector))
        return TYPE_INT + (vector.type - TYPE_VECTOR_INT2) % NUMBER_TYPES;
    return vector.type == TYPE_VECTOR_BOOL ? TYPE_BOOL : 0;
}

size_t pt_flex_count(pt_flex vector)
{
    if (vector.type != TYPE_MAP && vector.type != TYPE_VECTOR && !element_type(vector))
        return 0;
    uint64_t first = follow(vector.bytes, vector.at, vector.width);
    uint64_t count =
        has_fixed_length(vector)
            ? 2 + (uint64_t)(vector.type - TYPE_VECTOR_INT2) / NUMBER_TYPES
            : pt_bytes_uint(vector.bytes, first - vector.target_width, vector.target_width);
    bool inside =
        first <= vector.bytes.size && count <= (vector.bytes.size - first) / vector.target_width;
    return inside ? (size_t)count : 0;
}

pt_flex pt_flex_at(pt_flex vector, size_t index)
{
    uint64_t count = pt_flex_count(vector);
    if (index >= count)
        return (pt_flex){0};
    uint8_t width = vector.target_width;
    uint64_t first = follow(vector.bytes, vector.at, vector.width);
    uint64_t packed_type = element_type(vector)
                               ? (uint64_t)element_type(vector) << 2
                               : pt_bytes_uint(vector.bytes, first + count * width + index, 1);
    return value_at(vector.bytes, first + index * width, width, packed_type);
}

pt_flex pt_flex_get(pt_flex map, const char *key)
{
    if (map.type != TYPE_MAP)
        return (pt_flex){0};
    /* Before the values come the offset of the keys, their width and the count. */
    size_t width = map.target_width;
    uint64_t values = follow(map.bytes, map.at, map.width);
    uint64_t keys = follow(map.bytes, values - 3 * width, width);
    uint64_t key_width = pt_bytes_uint(map.bytes, values - 2 * width, width);
    size_t count = is_width(key_width) ? pt_flex_count(map) : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t name = follow(map.bytes, keys + i * key_width, (size_t)key_width);
        if (pt_bytes_match(map.bytes, name, key) &&
            !pt_bytes_uint(map.bytes, name + strlen(key), 1))
            return pt_flex_at(map, i);
    }
    return (pt_flex){0};
}

static pt_flex direct(pt_flex number)
{
    if (number.type < TYPE_INDIRECT_INT || number.type > TYPE_INDIRECT_FLOAT)
        return number;
    return value_at(number.bytes, follow(number.bytes, number.at, number.width),
                    number.target_width,
                    (uint64_t)(TYPE_INT + number.type - TYPE_INDIRECT_INT) << 2);
}

static bool is_integer(pt_flex number)
{
    return number.type == TYPE_INT || number.type == TYPE_UINT || number.type == TYPE_BOOL;
}

static int64_t integer_of(pt_flex number)
{
    uint64_t bits = pt_bytes_uint(number.bytes, number.at, number.width);
    return number.type == TYPE_INT ? pt_bits_as_signed(bits, number.width) : (int64_t)bits;
}

double pt_flex_real(pt_flex number, double absent)
{
    number = direct(number);
    if (is_integer(number))
        return (double)integer_of(number);
    if (number.type != TYPE_FLOAT || number.width < sizeof(float))
        return absent;
    return pt_bits_as_real(pt_bytes_uint(number.bytes, number.at, number.width), number.width);
}

int64_t pt_flex_int(pt_flex number, int64_t absent)
{
    number = direct(number);
    if (is_integer(number))
        return integer_of(number);
    double real = pt_flex_real(number, NAN);
    return fabs(real) < 0x1p63 ? (int64_t)real : absent;
}
