/* Pairs a Vulkan payload's inputs and outputs with the arguments of the program's call.
 *
 * Mostly they are the same in number and order. But the exporter leaves out an input that nothing
 * uses, lists a repeated output once, and puts first the next values of mutable buffers, for which
 * the call has no argument. Only types are left to tell those apart. */
#include "format/vulkan/payload.h"

static pt_fb_vector outputs_of(const pt_etvk_payload *p)
{
    return pt_fb_list(p->root, ETVK_GRAPH_OUTPUTS, 4);
}

static pteron_dtype narrowed(pteron_dtype dtype)
{
    if (dtype == PTERON_INT64)
        return PTERON_INT32;
    return pt_is_float(dtype) ? PTERON_FLOAT16 : dtype;
}

static bool are_alike(const pt_aten_declared *a, const pt_aten_declared *b)
{
    return narrowed(a->dtype) == narrowed(b->dtype) && a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

static bool fits(const pt_etvk_value *v, const pt_aten_declared *arg)
{
    if (v->kind != ETVK_SYM_INT || !arg->dtype)
        return are_alike(&v->declared, arg);
    bool is_one_integer = pt_is_integer(arg->dtype);
    for (int axis = 0; axis < arg->rank; axis++)
        is_one_integer &= arg->shape[axis] == 1;
    return is_one_integer;
}

/* ---- Buffers that outputs update ---- */

/* An operator that worked in place has the buffer as its first operand. NULL if it is in doubt. */
static pt_etvk_value *buffer_for(pt_etvk_payload *p, const pt_etvk_value *output)
{
    pt_etvk_value *head = output->head, *found = NULL;
    if (head && head->is_constant && are_alike(&head->declared, &output->declared))
        return head;
    size_t count = 0;
    for (size_t i = 0; i < p->value_count; i++) {
        pt_etvk_value *v = &p->values[i];
        if (v->is_constant && !v->is_state && are_alike(&v->declared, &output->declared)) {
            found = v;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

static void find_buffers(pt_etvk_payload *p, size_t count)
{
    for (size_t i = 0; i < count && pt_delegate_spend(p->call, p->value_count); i++) {
        pt_etvk_value *output = pt_etvk_value_in(p, outputs_of(p), i);
        output->updates = buffer_for(p, output);
        if (output->updates && !output->updates->is_state)
            output->updates->is_state = true;
        else
            pt_unsupported(p->g,
                           "output %zu updates a buffer, and the payload does not say which: "
                           "export again with the option alias_buffer_mutations",
                           i);
    }
}

/* ---- Inputs ---- */

static size_t find_first_output(const pt_delegate_call *call, size_t inputs, size_t outputs)
{
    size_t first = call->arg_count > inputs + outputs ? call->arg_count - outputs : inputs;
    while (first > inputs && call->args[first - 1].is_unset)
        first--;
    return first;
}

size_t pt_etvk_bind_inputs(pt_etvk_payload *p)
{
    pt_delegate_call *call = p->call;
    pt_fb_vector inputs = pt_fb_list(p->root, ETVK_GRAPH_INPUTS, 4);
    size_t outputs = outputs_of(p).count, first = find_first_output(call, inputs.count, outputs);
    for (size_t i = 0, at = 0; i < inputs.count && pt_graph_ok(p->g); i++, at++) {
        pt_etvk_value *v = pt_etvk_value_in(p, inputs, i);
        while (first - at > inputs.count - i && !fits(v, &call->args[at].declared))
            at++;
        pt_etvk_write(p, v, pt_delegate_read(call, at));
    }
    if (first + outputs > call->arg_count)
        find_buffers(p, first + outputs - call->arg_count);
    return first;
}

/* ---- Outputs ---- */

static void write_output(pt_etvk_payload *p, pt_etvk_value *v, size_t at)
{
    pt_aten_value contents = pt_etvk_read(p, v);
    if (contents.kind == PT_ATEN_INT && p->call->args[at].declared.dtype)
        contents = pt_aten_of_tensor(pt_int_tensor(p->g, contents.integer));
    pt_delegate_write(p->call, at, contents);
}

static void write_repeated(pt_etvk_payload *p, size_t at)
{
    pt_fb_vector outputs = outputs_of(p);
    pt_etvk_value *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < outputs.count && pt_delegate_spend(p->call, 1); i++) {
        pt_etvk_value *v = pt_etvk_value_in(p, outputs, i);
        if (fits(v, &p->call->args[at].declared)) {
            found = v;
            count++;
        }
    }
    if (count == 1)
        write_output(p, found, at);
    else
        pt_unsupported(p->g, "the payload has fewer outputs than the call, and does not say which "
                             "it repeats: export again without returning a clone of an output");
}

void pt_etvk_write_outputs(pt_etvk_payload *p, size_t first)
{
    pt_fb_vector outputs = outputs_of(p);
    size_t end = p->call->arg_count;
    if (first + outputs.count < end) {
        for (size_t at = first; at < end && pt_graph_ok(p->g); at++)
            write_repeated(p, at);
        return;
    }
    for (size_t i = outputs.count; i-- > 0 && pt_graph_ok(p->g);) {
        pt_etvk_value *v = pt_etvk_value_in(p, outputs, i);
        if (end > first)
            write_output(p, v, --end);
        else
            pt_etvk_write(p, v->updates, pt_etvk_read(p, v));
    }
}
