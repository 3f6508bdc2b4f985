/* Reads an ML Program from the text that Apple's compiler leaves in model.mil:
 *
 *   program    = "program" "(" version ")" [attributes] "{" {function} "}"
 *   function   = "func" name "<" opset ">" "(" variables ")" [attributes] block ";"
 *   block      = "{" {operation} "}" "->" "(" names ")"
 *   operation  = [variables "="] name "(" arguments ")" ["[" arguments "]"]
 *                {["(" variables ")"] block} ";"
 *   argument   = name "=" (operand | "(" operands ")")
 *   operand    = name | type "(" elements ")" | type "(BLOBFILE(" arguments "))"
 */
#include "format/coreml/program.h"

#include "base/checked.h"

#include <math.h>

enum { LARGEST_EXPONENT = 9999 };

typedef struct parser {
    pt_mil_reader *r;
    pt_bytes text;
    size_t at;
} parser;

/* ---- Tokens. None of <ctype.h> or strtod is used, since they follow the app's locale. ---- */

static uint8_t current(const parser *p)
{
    return p->at < p->text.size && pt_mil_reading(p->r) ? p->text.data[p->at] : 0;
}

static uint8_t peek(parser *p)
{
    while (current(p) == ' ' || (current(p) >= '\t' && current(p) <= '\r'))
        p->at++;
    return current(p);
}

static void reject(parser *p, const char *wanted)
{
    if (!pt_mil_reading(p->r))
        return;
    size_t line = 1;
    for (size_t i = 0; i < p->at; i++)
        line += p->text.data[i] == '\n';
    pt_bytes found = {p->text.data + p->at, (size_t)pt_min((int64_t)(p->text.size - p->at), 20)};
    pt_mil_reject(p->r, PTERON_BAD_MODEL, "model.mil, line %zu: found '%.*s', wanted %s", line,
                  PT_NAME(found), wanted);
}

static bool accept(parser *p, const char *token)
{
    bool found = peek(p) && pt_bytes_match(p->text, p->at, token);
    p->at += found ? strlen(token) : 0;
    return found;
}

static void expect(parser *p, const char *token)
{
    if (accept(p, token))
        return;
    pt_text quoted = {""};
    pt_append(quoted.text, sizeof quoted.text, "'%s'", token);
    reject(p, quoted.text);
}

/* Steps through a list with commas, up to and over `closer`. `first` starts as true. */
static bool has_next(parser *p, const char *closer, bool *first)
{
    if (accept(p, closer))
        return false;
    if (!*first)
        expect(p, ",");
    *first = false;
    return pt_mil_reading(p->r);
}

static int digit_value(uint8_t c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    int letter = (c | ('a' ^ 'A')) - 'a';
    return letter >= 0 && letter < 26 ? 10 + letter : INT8_MAX;
}

static pt_bytes read_name(parser *p)
{
    peek(p);
    size_t start = p->at;
    while (digit_value(current(p)) != INT8_MAX || current(p) == '_' || current(p) == '@')
        p->at++;
    if (p->at == start)
        reject(p, "a name");
    return (pt_bytes){p->text.data + start, p->at - start};
}

/* The character that follows the next name. */
static uint8_t peek_past_name(const parser *p)
{
    parser ahead = *p;
    read_name(&ahead);
    return peek(&ahead);
}

static pt_bytes read_string(parser *p)
{
    expect(p, "\"");
    size_t start = p->at;
    for (bool escaped = false; current(p) && (escaped || current(p) != '"'); p->at++)
        escaped = !escaped && current(p) == '\\';
    pt_bytes string = {p->text.data + start, p->at - start};
    expect(p, "\"");
    return string;
}

static uint64_t read_unsigned(parser *p)
{
    uint64_t number = 0;
    if (digit_value(peek(p)) > 9)
        reject(p, "a number");
    for (; digit_value(current(p)) <= 9; p->at++)
        if (!pt_checked_mul(number, 10, &number) ||
            !pt_checked_add(number, digit_value(current(p)), &number))
            reject(p, "a number that fits in 64 bits");
    return number;
}

static bool read_minus(parser *p)
{
    return !accept(p, "+") && accept(p, "-");
}

static int64_t read_integer(parser *p)
{
    bool negative = read_minus(p);
    uint64_t magnitude = read_unsigned(p);
    return (int64_t)(negative ? 0 - magnitude : magnitude);
}

/* Appends digits to `mantissa`, and returns how many. */
static int64_t read_digits(parser *p, int base, double *mantissa)
{
    size_t start = p->at;
    for (; digit_value(current(p)) < base; p->at++)
        *mantissa = *mantissa * base + digit_value(current(p));
    return (int64_t)(p->at - start);
}

static double read_magnitude(parser *p)
{
    if (accept(p, "inf"))
        return INFINITY;
    if (accept(p, "nan"))
        return NAN;
    int base = accept(p, "0x") ? 16 : 10;
    double mantissa = 0;
    if (!read_digits(p, base, &mantissa))
        reject(p, "a number");
    int64_t places = accept(p, ".") ? read_digits(p, base, &mantissa) : 0;
    int64_t exponent = accept(p, base == 16 ? "p" : "e") ? read_integer(p) : 0;
    if (exponent < -LARGEST_EXPONENT || exponent > LARGEST_EXPONENT || places > LARGEST_EXPONENT) {
        reject(p, "a number in the range of a double");
        return 0;
    }
    if (base == 16)
        return ldexp(mantissa, (int)(exponent - 4 * places));
    return mantissa / pow(10, (double)(places - exponent));
}

static pt_number read_number(parser *p, pteron_dtype dtype)
{
    if (pt_is_float(dtype))
        return (pt_number){.f = read_minus(p) ? -read_magnitude(p) : read_magnitude(p)};
    if (dtype != PTERON_BOOL)
        return (pt_number){.i = read_integer(p)};
    bool truth = accept(p, "true");
    if (!truth)
        expect(p, "false");
    return (pt_number){.i = truth};
}

/* Passes over a bracketed group, if one comes next. */
static void skip_group(parser *p, uint8_t opener, uint8_t closer)
{
    for (size_t depth = 0; peek(p) == opener || (depth && current(p));) {
        if (current(p) == '"') {
            read_string(p);
            continue;
        }
        depth += current(p) == opener;
        depth -= current(p) == closer;
        p->at++;
        if (!depth)
            return;
    }
}

/* ---- Types ---- */

static int64_t read_extent(parser *p)
{
    return accept(p, "?") ? PT_MIL_UNKNOWN : read_integer(p);
}

static pt_mil_type read_tensor_type(parser *p)
{
    expect(p, "<");
    pt_mil_type type = {PT_MIL_TENSOR, pt_mil_element_named(read_name(p))};
    expect(p, ",");
    expect(p, "[");
    for (bool first = true; has_next(p, "]", &first);)
        pt_mil_add_axis(p->r, &type, read_extent(p));
    expect(p, ">");
    return type;
}

static pt_mil_type read_type(parser *p, int depth)
{
    pt_bytes name = read_name(p);
    if (peek(p) != '<')
        return (pt_mil_type){PT_MIL_TENSOR, pt_mil_element_named(name)};
    if (pt_bytes_equal(name, "tensor"))
        return read_tensor_type(p);
    bool is_list = pt_bytes_equal(name, "list");
    if (!pt_mil_check_depth(p->r, depth) || (!is_list && !pt_bytes_equal(name, "state"))) {
        skip_group(p, '<', '>');
        return (pt_mil_type){PT_MIL_OTHER};
    }
    expect(p, "<");
    pt_mil_type type = read_type(p, depth + 1);
    if (is_list)
        pt_mil_make_list(p->r, &type, accept(p, ",") ? read_extent(p) : PT_MIL_UNKNOWN);
    else
        type.kind = PT_MIL_STATE;
    expect(p, ">");
    return type;
}

static void read_variables(parser *p, const char *closer, pt_mil_variables *out)
{
    for (bool first = true; has_next(p, closer, &first);) {
        pt_mil_variable *variable = PT_MIL_NEW(p->r, pt_mil_variable);
        if (!variable)
            return;
        variable->type = read_type(p, 0);
        variable->name = read_name(p);
        PT_MIL_PUSH(p->r, out, variable);
    }
}

/* ---- Literals ---- */

/* Passes over `name = type(`. */
static void open_blob_argument(parser *p, const char *name)
{
    expect(p, name);
    expect(p, "=");
    read_type(p, 0);
    expect(p, "(");
}

static void read_blob(parser *p, pt_mil_literal *literal)
{
    expect(p, "(");
    open_blob_argument(p, "path");
    pt_bytes path = read_string(p);
    expect(p, ")");
    expect(p, ",");
    open_blob_argument(p, "offset");
    pt_mil_refer(p->r, literal, path, read_unsigned(p));
    expect(p, ")");
    expect(p, ")");
}

/* The type has the shape, so the brackets say nothing new. */
static void skip_brackets_and_commas(parser *p)
{
    while (peek(p) == '[' || current(p) == ']' || current(p) == ',')
        p->at++;
}

static void read_elements(parser *p, pt_mil_literal *literal)
{
    if (!pt_mil_reserve(p->r, literal, p->text.size - p->at))
        return;
    for (size_t i = 0; i < literal->count && pt_mil_reading(p->r); i++) {
        skip_brackets_and_commas(p);
        if (literal->strings)
            literal->strings[i] = read_string(p);
        else
            pt_mil_store(literal, i, read_number(p, literal->type.element->dtype));
    }
    skip_brackets_and_commas(p);
}

static const pt_mil_literal *read_literal(parser *p)
{
    pt_mil_type type = read_type(p, 0);
    pt_mil_literal *literal = pt_mil_new_literal(p->r, &type);
    if (!literal || type.kind == PT_MIL_OTHER) {
        skip_group(p, '(', ')');
        return literal;
    }
    expect(p, "(");
    if (accept(p, "BLOBFILE"))
        read_blob(p, literal);
    else
        read_elements(p, literal);
    expect(p, ")");
    return literal;
}

/* ---- Operations ---- */

static void read_operand(parser *p, pt_bytes parameter, pt_mil_operation *out)
{
    pt_mil_argument argument = {parameter};
    uint8_t next = peek_past_name(p);
    if (next == '<' || next == '(')
        argument.literal = read_literal(p);
    else
        argument.name = read_name(p);
    PT_MIL_PUSH(p->r, &out->arguments, argument);
}

static void read_arguments(parser *p, const char *closer, pt_mil_operation *out)
{
    for (bool first = true; has_next(p, closer, &first);) {
        pt_bytes parameter = read_name(p);
        expect(p, "=");
        if (!accept(p, "("))
            read_operand(p, parameter, out);
        else
            for (bool first_operand = true; has_next(p, ")", &first_operand);)
                read_operand(p, parameter, out);
    }
}

static void read_block(parser *p, pt_mil_block *out, int depth);

static void read_operation(parser *p, pt_mil_operation *out, int depth)
{
    if (peek_past_name(p) != '(')
        read_variables(p, "=", &out->results);
    out->type = read_name(p);
    expect(p, "(");
    read_arguments(p, ")", out);
    if (accept(p, "["))
        read_arguments(p, "]", out);
    while (peek(p) == '(' || current(p) == '{') {
        pt_mil_block *block = PT_MIL_NEW(p->r, pt_mil_block);
        if (!block || !PT_MIL_PUSH(p->r, &out->blocks, block))
            return;
        if (accept(p, "("))
            read_variables(p, ")", &block->parameters);
        read_block(p, block, depth + 1);
    }
    expect(p, ";");
}

static void read_block(parser *p, pt_mil_block *out, int depth)
{
    expect(p, "{");
    while (pt_mil_check_depth(p->r, depth) && !accept(p, "}")) {
        pt_mil_operation *operation = PT_MIL_NEW(p->r, pt_mil_operation);
        if (operation && PT_MIL_PUSH(p->r, &out->operations, operation))
            read_operation(p, operation, depth);
    }
    expect(p, "->");
    expect(p, "(");
    for (bool first = true; has_next(p, ")", &first);)
        PT_MIL_PUSH(p->r, &out->results, read_name(p));
}

static void read_function(parser *p)
{
    pt_mil_function *function = PT_MIL_NEW(p->r, pt_mil_function);
    if (!function)
        return;
    function->name = read_name(p);
    expect(p, "<");
    function->opset = read_name(p);
    expect(p, ">");
    expect(p, "(");
    read_variables(p, ")", &function->body.parameters);
    skip_group(p, '[', ']'); /* Flexible shapes, which the model's description has too. */
    read_block(p, &function->body, 0);
    expect(p, ";");
    pt_mil_add_function(p->r, function);
}

void pt_mil_read_text(pt_mil_reader *r, pt_bytes text)
{
    parser p = {r, text};
    expect(&p, "program");
    skip_group(&p, '(', ')');
    skip_group(&p, '[', ']');
    expect(&p, "{");
    while (accept(&p, "func"))
        read_function(&p);
    expect(&p, "}");
}
