#include "format/coreml/call.h"

bool pt_mil_has(const pt_mil_call *c, const char *name)
{
    return pt_mil_find_argument(c->operation, name) != NULL;
}

const pt_mil_value *pt_mil_operands(const pt_mil_call *c, const char *name, size_t *count)
{
    const pt_mil_argument *first = pt_mil_find_argument(c->operation, name);
    *count = 0;
    if (!first) {
        pt_invalid(c->g, "the argument '%s' is missing", name);
        return NULL;
    }
    size_t start = (size_t)(first - c->operation->arguments.at);
    while (start + *count < c->operation->arguments.count &&
           pt_bytes_equal(first[*count].parameter, name))
        ++*count;
    return &c->operands[start];
}

pt_mil_value pt_mil_operand(const pt_mil_call *c, const char *name)
{
    size_t count;
    const pt_mil_value *values = pt_mil_operands(c, name, &count);
    return values ? values[0] : (pt_mil_value){c->g->stand_in};
}

pt_value *pt_mil_stored(const pt_mil_call *c, const char *name)
{
    pt_mil_value value = pt_mil_operand(c, name);
    return value.tensor && !value.is_spread
               ? value.tensor
               : pt_invalid(c->g, "the argument '%s' is not a dense tensor", name);
}

pt_value *pt_mil_widen(pt_graph *g, const pt_mil_value *value)
{
    return value->tensor && !value->is_spread ? pt_widen(g, value->tensor)
                                              : pt_invalid(g, "a value is not a dense tensor");
}

pt_value *pt_mil_tensor(const pt_mil_call *c, const char *name)
{
    return pt_widen(c->g, pt_mil_stored(c, name));
}

pt_value *pt_mil_optional(const pt_mil_call *c, const char *name)
{
    return pt_mil_has(c, name) ? pt_mil_tensor(c, name) : NULL;
}

pt_value *pt_mil_ranked(const pt_mil_call *c, const char *name, int least, int most)
{
    pt_value *x = pt_mil_tensor(c, name);
    if (x->shape.rank >= least && x->shape.rank <= most)
        return x;
    return pt_invalid(c->g, "the argument '%s' is %s, wanted a rank from %d to %d", name,
                      pt_value_text(x).text, least, most);
}

double pt_mil_real(const pt_mil_call *c, const char *name, double fallback)
{
    pt_tensor t;
    if (!pt_mil_has(c, name))
        return fallback;
    if (pt_constant_tensor(pt_mil_stored(c, name), &t) && pt_tensor_count(&t) == 1)
        return pt_tensor_load_real(&t, t.offset);
    pt_invalid(c->g, "the argument '%s' is not one constant number", name);
    return fallback;
}

int64_t pt_mil_int(const pt_mil_call *c, const char *name, int64_t fallback)
{
    int32_t number;
    pt_mil_read_ints(c, name, 1, (int32_t)fallback, &number);
    return number;
}

bool pt_mil_flag(const pt_mil_call *c, const char *name)
{
    return pt_mil_int(c, name, false) != 0;
}

/* coremltools lets several of its strings be in either case. */
static bool is_spelled(pt_bytes text, const char *choice)
{
    bool same = text.size == strlen(choice);
    for (size_t i = 0; same && i < text.size; i++)
        same = (text.data[i] | ('a' ^ 'A')) == (choice[i] | ('a' ^ 'A'));
    return same;
}

int pt_mil_choice(const pt_mil_call *c, const char *name, const char *const *choices)
{
    if (!pt_mil_has(c, name))
        return 0;
    const pt_mil_literal *literal = pt_mil_operand(c, name).literal;
    if (!literal || !literal->strings || literal->count != 1) {
        pt_invalid(c->g, "the argument '%s' is not one constant string", name);
        return 0;
    }
    pt_text known = {""};
    for (int i = 0; choices[i]; i++) {
        if (is_spelled(literal->strings[0], choices[i]))
            return i;
        pt_append(known.text, sizeof known.text, "%s%s", i ? ", " : "", choices[i]);
    }
    pt_unsupported(c->g, "%s is '%.*s', wanted one of: %s", name, PT_NAME(literal->strings[0]),
                   known.text);
    return 0;
}

pt_mil_items pt_mil_read_items(const pt_mil_call *c, const char *name)
{
    pt_graph *g = c->g;
    pt_value *x = pt_mil_tensor(c, name);
    int64_t count = pt_require_static(g, pt_count(g, x), "the length of a list of integers");
    if (count > PT_MIL_MAX_ITEMS)
        pt_invalid(g, "the argument '%s' has %" PRId64 " elements, wanted at most %d", name, count,
                   PT_MIL_MAX_ITEMS);
    pt_mil_items items = {pt_graph_ok(g) ? (int)count : 0};
    pt_int zero = pt_int_of(g, 0);
    for (int i = 0; i < PT_MIL_MAX_ITEMS; i++)
        items.at[i] = i < items.count ? pt_item(g, x, i) : zero;
    return items;
}

pt_mil_items pt_mil_read_exactly(const pt_mil_call *c, const char *name, int count)
{
    pt_mil_items items = pt_mil_read_items(c, name);
    if (items.count != count)
        pt_invalid(c->g, "the argument '%s' has %d elements, wanted %d", name, items.count, count);
    return items;
}

pt_shape pt_mil_read_shape(const pt_mil_call *c, const char *name)
{
    pt_mil_items items = pt_mil_read_items(c, name);
    pt_shape shape = pt_shape_of(c->g, 0, NULL);
    for (int i = 0; i < items.count; i++)
        pt_shape_push(c->g, &shape, items.at[i]);
    return shape;
}

void pt_mil_read_ints(const pt_mil_call *c, const char *name, int count, int32_t fallback,
                      int32_t *out)
{
    for (int i = 0; i < count; i++)
        out[i] = fallback;
    if (!pt_mil_has(c, name))
        return;
    pt_mil_items items = pt_mil_read_exactly(c, name, count);
    for (int i = 0; i < count && pt_graph_ok(c->g); i++) {
        int64_t number = pt_require_static(c->g, items.at[i], name);
        if (number < INT32_MIN || number > INT32_MAX)
            pt_invalid(c->g, "%s is %" PRId64 ", wanted a 32-bit integer", name, number);
        else
            out[i] = (int32_t)number;
    }
}

uint32_t pt_mil_axes(const pt_mil_call *c, int rank)
{
    if (!pt_mil_has(c, "axes"))
        return (1U << rank) - 1;
    pt_mil_items items = pt_mil_read_items(c, "axes");
    uint32_t axes = 0;
    for (int i = 0; i < items.count; i++)
        axes |= 1U << pt_axis(c->g, pt_require_static(c->g, items.at[i], "an axis"), rank);
    return rank ? axes : 0;
}

void pt_mil_yield(pt_mil_call *c, size_t index, pt_value *tensor)
{
    if (index < c->operation->results.count)
        c->results[index].tensor = tensor;
}

const pt_mil_type *pt_mil_declared(const pt_mil_call *c)
{
    static const pt_mil_type nothing = {PT_MIL_OTHER};
    return c->operation->results.count ? &c->operation->results.at[0]->type : &nothing;
}

pt_int pt_mil_declared_extent(const pt_mil_call *c, int axis)
{
    const pt_mil_type *type = pt_mil_declared(c);
    bool is_known = axis >= 0 && axis < type->rank && type->shape[axis] != PT_MIL_UNKNOWN;
    return is_known ? pt_int_of(c->g, type->shape[axis]) : NULL;
}
