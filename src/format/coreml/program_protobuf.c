/* Reads an ML Program from its protobuf. The numbers are those of coremltools' MIL.proto. */
#include "format/coreml/program.h"
#include "format/wire/bits.h"
#include "format/wire/protobuf.h"

enum { PROGRAM_FUNCTIONS = 2 };
enum { FUNCTION_INPUTS = 1, FUNCTION_OPSET, FUNCTION_BLOCKS };
enum { BLOCK_INPUTS = 1, BLOCK_OUTPUTS, BLOCK_OPERATIONS };
enum { OP_TYPE = 1, OP_INPUTS, OP_OUTPUTS, OP_BLOCKS, OP_ATTRIBUTES };
enum { BINDING_NAME = 1, BINDING_VALUE };
enum { VARIABLE_NAME = 1, VARIABLE_TYPE };
enum { TYPE_TENSOR = 1, TYPE_LIST, TYPE_STATE = 5 };
enum { TENSOR_ELEMENT = 1, TENSOR_RANK, TENSOR_DIMENSIONS };
enum { LIST_ITEM = 1, LIST_LENGTH };
enum { DIMENSION_CONSTANT = 1, DIMENSION_UNKNOWN };
enum { VALUE_TYPE = 2, VALUE_IMMEDIATE, VALUE_BLOB = 5 };
enum { BLOB_PATH = 1, BLOB_OFFSET };
enum { IMMEDIATE_TENSOR = 1, IMMEDIATE_LIST = 3 };
enum { DATA_FLOATS = 1, DATA_INTS, DATA_BOOLS, DATA_STRINGS, DATA_LONGS, DATA_DOUBLES, DATA_BYTES };
enum { ONLY_FIELD = 1 }; /* Of the many messages that wrap one thing. */

/* ---- Types ---- */

static int64_t read_extent(pt_pb dimension)
{
    if (!pt_pb_has(dimension, DIMENSION_CONSTANT))
        return PT_MIL_UNKNOWN;
    return (int64_t)pt_pb_uint(pt_pb_child(dimension, DIMENSION_CONSTANT), ONLY_FIELD);
}

static pt_mil_type read_tensor_type(pt_mil_reader *r, pt_pb type)
{
    if (!pt_pb_has(type, TYPE_TENSOR))
        return (pt_mil_type){PT_MIL_OTHER};
    pt_pb tensor = pt_pb_child(type, TYPE_TENSOR);
    pt_mil_type out = {PT_MIL_TENSOR, pt_mil_element_numbered(pt_pb_uint(tensor, TENSOR_ELEMENT))};
    if ((int64_t)pt_pb_uint(tensor, TENSOR_RANK) < 0)
        out.rank = PT_MIL_UNKNOWN;
    for (pt_pb dimension; pt_pb_next(&tensor, TENSOR_DIMENSIONS, &dimension);)
        pt_mil_add_axis(r, &out, read_extent(dimension));
    return out;
}

static pt_mil_type read_type(pt_mil_reader *r, pt_pb type)
{
    if (pt_pb_has(type, TYPE_LIST)) {
        pt_pb list = pt_pb_child(type, TYPE_LIST);
        pt_mil_type out = read_tensor_type(r, pt_pb_child(list, LIST_ITEM));
        pt_mil_make_list(r, &out, read_extent(pt_pb_child(list, LIST_LENGTH)));
        return out;
    }
    if (pt_pb_has(type, TYPE_STATE)) {
        pt_mil_type out =
            read_tensor_type(r, pt_pb_child(pt_pb_child(type, TYPE_STATE), ONLY_FIELD));
        out.kind = PT_MIL_STATE;
        return out;
    }
    return read_tensor_type(r, type);
}

static void read_variables(pt_mil_reader *r, pt_pb message, uint32_t field, pt_mil_variables *out)
{
    for (pt_pb named; pt_mil_reading(r) && pt_pb_next(&message, field, &named);) {
        pt_mil_variable *variable = PT_MIL_NEW(r, pt_mil_variable);
        if (!variable)
            return;
        variable->name = pt_pb_string(named, VARIABLE_NAME);
        variable->type = read_type(r, pt_pb_child(named, VARIABLE_TYPE));
        PT_MIL_PUSH(r, out, variable);
    }
}

/* ---- Literals ---- */

static pt_pb_numbers numbers_of(pt_pb data, pteron_dtype dtype)
{
    if (dtype == PTERON_FLOAT64)
        return (pt_pb_numbers){pt_pb_child(data, DATA_DOUBLES), ONLY_FIELD, sizeof(double)};
    if (pt_is_float(dtype))
        return (pt_pb_numbers){pt_pb_child(data, DATA_FLOATS), ONLY_FIELD, sizeof(float)};
    uint32_t field = dtype == PTERON_BOOL          ? DATA_BOOLS
                     : pt_pb_has(data, DATA_LONGS) ? DATA_LONGS
                                                   : DATA_INTS;
    return (pt_pb_numbers){pt_pb_child(data, field), ONLY_FIELD};
}

/* These two append to the `filled` elements, and return how many there would then be. */
static size_t read_numbers(pt_mil_literal *literal, size_t filled, pt_pb data)
{
    pteron_dtype dtype = literal->type.element->dtype;
    pt_pb_numbers numbers = numbers_of(data, dtype);
    for (uint64_t bits; pt_pb_next_number(&numbers, &bits); filled++) {
        pt_number number = {.i = dtype == PTERON_BOOL ? bits != 0 : (int64_t)bits};
        if (pt_is_float(dtype))
            number.f = pt_bits_as_real(bits, numbers.width);
        if (filled < literal->count)
            pt_mil_store(literal, filled, number);
    }
    return filled;
}

static size_t read_elements(pt_mil_literal *literal, size_t filled, pt_pb immediate)
{
    pt_pb data = pt_pb_child(immediate, IMMEDIATE_TENSOR);
    if (!literal->strings)
        return read_numbers(literal, filled, data);
    pt_pb strings = pt_pb_child(data, DATA_STRINGS);
    for (pt_pb string; pt_pb_next(&strings, ONLY_FIELD, &string); filled++)
        if (filled < literal->count)
            literal->strings[filled] = string.bytes;
    return filled;
}

static void read_immediate(pt_mil_reader *r, pt_mil_literal *literal, pt_pb immediate)
{
    pt_pb data = pt_pb_child(immediate, IMMEDIATE_TENSOR);
    pteron_dtype dtype = literal->type.element->dtype;
    if (literal->type.kind == PT_MIL_TENSOR && dtype && pt_pb_has(data, DATA_BYTES)) {
        literal->data = pt_pb_string(pt_pb_child(data, DATA_BYTES), ONLY_FIELD);
        return;
    }
    if (!pt_mil_reserve(r, literal, immediate.bytes.size))
        return;
    size_t filled = read_elements(literal, 0, immediate);
    pt_pb items = pt_pb_child(immediate, IMMEDIATE_LIST);
    for (pt_pb item; pt_pb_next(&items, ONLY_FIELD, &item);)
        filled = read_elements(literal, filled, pt_pb_child(item, VALUE_IMMEDIATE));
    if (filled != literal->count)
        pt_mil_reject(r, PTERON_BAD_MODEL, "a constant has %zu elements, and its type needs %zu",
                      filled, literal->count);
}

static const pt_mil_literal *read_literal(pt_mil_reader *r, pt_pb value)
{
    pt_mil_type type = read_type(r, pt_pb_child(value, VALUE_TYPE));
    pt_mil_literal *literal = pt_mil_new_literal(r, &type);
    if (!literal || type.kind == PT_MIL_OTHER)
        return literal;
    pt_pb blob = pt_pb_child(value, VALUE_BLOB);
    if (blob.bytes.size)
        pt_mil_refer(r, literal, pt_pb_string(blob, BLOB_PATH), pt_pb_uint(blob, BLOB_OFFSET));
    else
        read_immediate(r, literal, pt_pb_child(value, VALUE_IMMEDIATE));
    return literal;
}

/* ---- Operations ---- */

static void read_input(pt_mil_reader *r, pt_pb entry, pt_mil_operation *out)
{
    pt_bytes parameter = pt_pb_string(entry, PT_PB_KEY);
    pt_pb bindings = pt_pb_child(entry, PT_PB_VALUE);
    for (pt_pb binding; pt_mil_reading(r) && pt_pb_next(&bindings, ONLY_FIELD, &binding);) {
        pt_mil_argument argument = {parameter, pt_pb_string(binding, BINDING_NAME)};
        if (pt_pb_has(binding, BINDING_VALUE))
            argument.literal = read_literal(r, pt_pb_child(binding, BINDING_VALUE));
        PT_MIL_PUSH(r, &out->arguments, argument);
    }
}

static void read_attribute(pt_mil_reader *r, pt_pb entry, pt_mil_operation *out)
{
    pt_mil_argument argument = {pt_pb_string(entry, PT_PB_KEY)};
    if (pt_bytes_equal(argument.parameter, "name"))
        return; /* Every operation has one, and errors use its result's. */
    argument.literal = read_literal(r, pt_pb_child(entry, PT_PB_VALUE));
    PT_MIL_PUSH(r, &out->arguments, argument);
}

static void read_block(pt_mil_reader *r, pt_pb block, pt_mil_block *out, int depth);

static void read_operation(pt_mil_reader *r, pt_pb operation, pt_mil_operation *out, int depth)
{
    pt_pb item;
    out->type = pt_pb_string(operation, OP_TYPE);
    read_variables(r, operation, OP_OUTPUTS, &out->results);
    for (pt_pb rest = operation; pt_pb_next(&rest, OP_INPUTS, &item);)
        read_input(r, item, out);
    for (pt_pb rest = operation; pt_mil_reading(r) && pt_pb_next(&rest, OP_ATTRIBUTES, &item);)
        read_attribute(r, item, out);
    for (pt_pb rest = operation; pt_mil_reading(r) && pt_pb_next(&rest, OP_BLOCKS, &item);) {
        pt_mil_block *block = PT_MIL_NEW(r, pt_mil_block);
        if (block && PT_MIL_PUSH(r, &out->blocks, block))
            read_block(r, item, block, depth + 1);
    }
}

static void read_block(pt_mil_reader *r, pt_pb block, pt_mil_block *out, int depth)
{
    if (!pt_mil_check_depth(r, depth))
        return;
    pt_pb item;
    read_variables(r, block, BLOCK_INPUTS, &out->parameters);
    for (pt_pb rest = block; pt_mil_reading(r) && pt_pb_next(&rest, BLOCK_OUTPUTS, &item);)
        PT_MIL_PUSH(r, &out->results, item.bytes);
    for (pt_pb rest = block; pt_mil_reading(r) && pt_pb_next(&rest, BLOCK_OPERATIONS, &item);) {
        pt_mil_operation *operation = PT_MIL_NEW(r, pt_mil_operation);
        if (operation && PT_MIL_PUSH(r, &out->operations, operation))
            read_operation(r, item, operation, depth);
    }
}

static void read_function(pt_mil_reader *r, pt_pb function, pt_mil_function *out)
{
    out->opset = pt_pb_string(function, FUNCTION_OPSET);
    read_variables(r, function, FUNCTION_INPUTS, &out->body.parameters);
    for (pt_pb entry; pt_pb_next(&function, FUNCTION_BLOCKS, &entry);) {
        if (pt_name_same(pt_pb_string(entry, PT_PB_KEY), out->opset)) {
            read_block(r, pt_pb_child(entry, PT_PB_VALUE), &out->body, 0);
            pt_mil_add_function(r, out);
            return;
        }
    }
    pt_mil_reject(r, PTERON_BAD_MODEL, "function '%.*s' has no block for its opset '%.*s'",
                  PT_NAME(out->name), PT_NAME(out->opset));
}

void pt_mil_read_protobuf(pt_mil_reader *r, pt_bytes program)
{
    bool damaged = false;
    pt_pb rest = {program, &damaged};
    for (pt_pb entry; pt_mil_reading(r) && pt_pb_next(&rest, PROGRAM_FUNCTIONS, &entry);) {
        pt_mil_function *function = PT_MIL_NEW(r, pt_mil_function);
        if (!function)
            return;
        function->name = pt_pb_string(entry, PT_PB_KEY);
        read_function(r, pt_pb_child(entry, PT_PB_VALUE), function);
    }
    if (damaged)
        pt_error_set(&r->error, PTERON_BAD_MODEL, "the ML Program's protobuf is damaged");
}
