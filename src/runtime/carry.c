#include "runtime/carry.h"

#include "base/names.h"

typedef struct carried {
    const char *state;
    bool is_found;
} carried;

static carried *find(const pt_table *names, const char *name)
{
    return pt_names_get(names, pt_name_of(name));
}

static bool add(pt_table *names, pt_arena *arena, const char *name, const char *state)
{
    carried *entry = PT_NEW(arena, carried, 1);
    const char *key = pt_arena_string(arena, pt_name_of(name));
    if (!entry || !key)
        return false;
    entry->state = pt_arena_string(arena, pt_name_of(state));
    return entry->state && pt_names_put(names, arena, pt_name_of(key), entry);
}

/* Replaces a method's list with one of those that are not carried. */
static bool leave_out(const pt_table *names, pt_arena *arena,
                      const pteron_tensor_info *const **list, size_t *count)
{
    const pteron_tensor_info **kept = PT_NEW(arena, const pteron_tensor_info *, *count);
    size_t kept_count = 0;
    for (size_t i = 0; kept && i < *count; i++) {
        carried *entry = find(names, (*list)[i]->name);
        if (entry)
            entry->is_found = true;
        else
            kept[kept_count++] = (*list)[i];
    }
    *list = kept;
    *count = kept_count;
    return kept != NULL;
}

static pteron_status fail_memory(pteron_error *err)
{
    return pt_fail(err, PTERON_NO_MEMORY, "out of memory while loading the model");
}

pteron_status pt_carries_add(pt_carries *carries, pt_model_file *file,
                             const pteron_model_options *options,
                             const pteron_method_info **methods, pteron_error *err)
{
    pt_arena *arena = &file->arena;
    for (size_t i = 0; i < options->carry_count; i++) {
        pteron_carry carry = options->carries ? options->carries[i] : (pteron_carry){0};
        if (!carry.input || !carry.output)
            return pt_fail(err, PTERON_BAD_ARGUMENT, "carry %zu lacks one of its two names", i);
        if (find(&carries->inputs, carry.input) || find(&carries->outputs, carry.output))
            return pt_fail(err, PTERON_BAD_ARGUMENT, "'%s' or '%s' is carried twice", carry.input,
                           carry.output);
        if (!add(&carries->inputs, arena, carry.input, carry.input) ||
            !add(&carries->outputs, arena, carry.output, carry.input))
            return fail_memory(err);
    }
    pteron_method_info *seen =
        pt_arena_copy(arena, file->methods.at, file->methods.count * sizeof *seen);
    for (size_t i = 0; i < file->methods.count; i++)
        if (!seen || !leave_out(&carries->inputs, arena, &seen[i].inputs, &seen[i].input_count) ||
            !leave_out(&carries->outputs, arena, &seen[i].outputs, &seen[i].output_count))
            return fail_memory(err);
    for (size_t i = 0; i < options->carry_count; i++) {
        const pteron_carry *carry = &options->carries[i];
        bool has_input = find(&carries->inputs, carry->input)->is_found;
        if (!has_input || !find(&carries->outputs, carry->output)->is_found)
            return pt_fail(err, PTERON_BAD_ARGUMENT, "no method has an %s '%s' to carry",
                           has_input ? "output" : "input",
                           has_input ? carry->output : carry->input);
    }
    *methods = seen;
    return PTERON_OK;
}

void pt_carries_apply(const pt_carries *carries, const pteron_method_info *method, pt_graph *g)
{
    pt_block *body = g->body;
    size_t inputs = 0, outputs = 0;
    for (size_t i = 0; i < method->input_count && pt_graph_ok(g); i++) {
        pt_value *x = body->parameters.at[i];
        const carried *entry = find(&carries->inputs, method->inputs[i]->name);
        if (entry)
            pt_input_to_state(g, x, pt_state_declare(g, entry->state, x->dtype, &x->shape, NULL));
        else
            body->parameters.at[inputs++] = x;
    }
    for (size_t i = 0; i < method->output_count && pt_graph_ok(g); i++) {
        pt_value *x = body->results.at[i];
        const carried *entry = find(&carries->outputs, method->outputs[i]->name);
        if (entry)
            pt_state_write(g, pt_state_declare(g, entry->state, x->dtype, &x->shape, NULL), x);
        else
            body->results.at[outputs++] = x;
    }
    body->parameters.count = inputs;
    body->results.count = outputs;
}
