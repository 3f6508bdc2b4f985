/* Kernel calls: finds each operator, and tells its arguments from its results. */
#include "base/names.h"
#include "format/pte/method.h"

static pt_fb_vector items_of(const pt_pte_slot *list)
{
    return pt_pte_list_items(list->tag, list->table);
}

/* (base, sizes, view), where one size may be -1. */
static void view(pt_pte_method *m, pt_fb_vector args)
{
    pt_graph *g = m->g;
    pt_pte_slot *base = pt_pte_slot_in(m, args, 0);
    pt_value *x = pt_pte_read_tensor(m, base);
    pt_fb_vector sizes = items_of(pt_pte_slot_in(m, args, 1));
    pt_pte_slot *result = pt_pte_slot_in(m, args, 2);

    pt_shape shape = {0};
    for (size_t i = 0; i < sizes.count && pt_graph_ok(g); i++) {
        pt_int size = pt_pte_read_int(m, pt_pte_slot_in(m, sizes, i));
        pt_shape_push(g, &shape, pt_int_is(size, -1) ? NULL : size);
    }
    if (base->tensor && pt_is_complex(base->tensor->declared.dtype))
        pt_shape_push(g, &shape, pt_int_of(g, 2));
    pt_pte_alias(m, result, base, pt_reshape(g, x, &shape));
}

/* The operators that are about memory and control, and so are not in the ATen table. */
static const struct {
    const char *name;
    void (*run)(pt_pte_method *m, pt_fb_vector args);
} intrinsics[] = {
    {"executorch_prim::et_view", view},
    {"executorch_prim::et_copy_index", pt_pte_copy_index},
};

/* ---- Finding operators ---- */

/* As "aten::add_" does, and "aten::__and__" does not. */
static bool names_in_place_variant(const char *name)
{
    size_t length = strlen(name);
    return length > 2 && name[length - 1] == '_' && name[length - 2] != '_';
}

static void find_implementation(pt_pte_method *m, pt_pte_operator *op)
{
    for (size_t i = 0; i < PT_COUNT(intrinsics); i++)
        if (strcmp(op->name, intrinsics[i].name) == 0)
            op->intrinsic = intrinsics[i].run;
    op->is_in_place = names_in_place_variant(op->name);
    op->aten = pt_aten_find(op->name);
    if (!op->aten && op->is_in_place) {
        pt_bytes stem = {(const uint8_t *)op->name, strlen(op->name) - 1};
        const char *functional = pt_arena_string(&m->g->arena, stem);
        op->aten = pt_graph_check_memory(m->g, functional) ? pt_aten_find(functional) : NULL;
    }
    op->custom = pt_model_custom_op(m->file, op->full_name);
    if (!op->intrinsic && !op->aten && !op->custom)
        pt_missing_add(&m->missing, "%s", op->full_name);
}

void pt_pte_load_operators(pt_pte_method *m)
{
    pt_arena *arena = &m->g->arena;
    pt_fb_vector list = pt_fb_tables(m->plan, PLAN_OPERATORS);
    m->operators = PT_SCRATCH(m->g, pt_pte_operator, list.count);
    m->operator_count = m->operators ? list.count : 0;
    for (size_t i = 0; i < m->operator_count; i++) {
        pt_pte_operator *op = &m->operators[i];
        pt_bytes name = pt_fb_string(pt_fb_child_at(list, i), OPERATOR_NAME);
        pt_bytes overload = pt_fb_string(pt_fb_child_at(list, i), OPERATOR_OVERLOAD);
        if (!pt_pte_spend(m, name.size + overload.size))
            return;
        op->name = pt_arena_string(arena, name);
        op->overload = pt_arena_string(arena, overload);
        op->full_name = pt_arena_format(arena, "%.*s%s%.*s", PT_NAME(name),
                                        overload.size ? "." : "", PT_NAME(overload));
        if (!op->name || !op->overload || !op->full_name) {
            pt_graph_check_memory(m->g, false);
            return;
        }
        find_implementation(m, op);
    }
}

const pt_pte_operator *pt_pte_operator_of(pt_pte_method *m, const pt_pte_instruction *instruction)
{
    uint32_t index = pt_fb_u32(instruction->table, CALL_TARGET);
    if (index < m->operator_count)
        return &m->operators[index];
    pt_invalid(m->g, "operator %" PRIu32 " is out of range: there are %zu", index,
               m->operator_count);
    return NULL;
}

/* ---- Calling them ---- */

typedef struct signature {
    pt_fb_vector args;    /* The first `arg_count` are those of the functional schema. */
    pt_fb_vector results; /* From `first_result` on. */
    size_t arg_count, first_result;
} signature;

static pt_pte_slot *result_slot(pt_pte_method *m, const signature *s, size_t i)
{
    return pt_pte_slot_in(m, s->results, s->first_result + i);
}

static bool ends_with(pt_fb_vector list, size_t end, pt_fb_vector items)
{
    if (items.count > end)
        return false;
    for (size_t i = 0; i < items.count; i++)
        if (pt_fb_int_at(list, end - items.count + i) != pt_fb_int_at(items, i))
            return false;
    return true;
}

/* The last entry is what the operator returns. The out arguments, if it has any, come before that
 * and name the same tensors, either one by one or as a list. */
static signature split(pt_pte_method *m, const pt_pte_operator *op, pt_fb_vector args)
{
    size_t last = args.count ? args.count - 1 : 0;
    const pt_pte_slot *returned = pt_pte_slot_in(m, args, last);
    const pt_pte_slot *previous = last ? pt_pte_slot_in(m, args, last - 1) : &m->nowhere;
    if (returned->tag != VALUE_TENSOR_LIST) {
        bool has_out = returned == previous && returned->tensor && !op->is_in_place;
        return (signature){args, args, last - has_out, last};
    }

    pt_fb_vector results = items_of(returned), listed = items_of(previous);
    if (previous->tag == VALUE_TENSOR_LIST && listed.count == results.count &&
        ends_with(listed, listed.count, results))
        return (signature){args, results, last - 1, 0};
    return (signature){args, results, ends_with(args, last, results) ? last - results.count : last};
}

/* A scan begins by copying into a tensor that holds nothing yet. Any elements will do for it. */
static pt_aten_value blank(pt_pte_method *m, const pt_pte_slot *slot, pt_pte_slot *source)
{
    pt_graph *g = m->g;
    const pt_aten_declared *declared = &slot->tensor->declared;
    pt_shape shape =
        declared->is_static ? pt_pte_shape(g, declared) : pt_pte_read_tensor(m, source)->shape;
    pt_value *zeros = pt_broadcast(g, pt_integer(g, pt_compute_dtype(declared->dtype), 0), &shape);
    return pt_pte_from_tensor(g, PT_ATEN_TENSOR, declared->dtype, zeros);
}

static void read_args(pt_pte_method *m, const pt_pte_operator *op, const signature *s,
                      pt_aten_value *args)
{
    bool overwrites = strcmp(op->name, "aten::copy_") == 0;
    for (size_t i = 0; i < s->arg_count; i++) {
        pt_pte_slot *slot = pt_pte_slot_in(m, s->args, i);
        args[i] = i == 0 && overwrites && pt_pte_claim_blank(m, slot)
                      ? blank(m, slot, pt_pte_slot_in(m, s->args, 1))
                      : pt_pte_read(m, slot);
    }
}

static void write_results(pt_pte_method *m, const pt_pte_operator *op, const signature *s,
                          const pt_aten_call *call)
{
    uint32_t mutates = op->aten ? op->aten->mutates : 0;
    if (op->is_in_place && s->arg_count && call->result_count == 1) {
        /* Early releases give what an in-place operator returns a slot of its own. */
        bool returns_self = pt_pte_slot_in(m, s->args, 0) == result_slot(m, s, 0);
        mutates = returns_self ? mutates & ~1U : mutates | 1U;
        call->args[0] = call->results[0];
    }
    for (size_t i = 0; mutates && i < s->arg_count; i++, mutates >>= 1)
        if (mutates & 1 && call->args[i].kind == PT_ATEN_TENSOR)
            pt_pte_write(m, pt_pte_slot_in(m, s->args, i), call->args[i]);
    for (size_t i = 0; i < call->result_count; i++)
        pt_pte_write(m, result_slot(m, s, i), call->results[i]);
}

static void call_operator(pt_pte_method *m, const pt_pte_operator *op, pt_fb_vector args)
{
    pt_graph *g = m->g;
    signature s = split(m, op, args);
    size_t count = pt_graph_ok(g) ? s.results.count - s.first_result : 0;
    if (!pt_pte_spend(m, args.count + count))
        return;
    pt_aten_declared *declared = PT_SCRATCH(g, pt_aten_declared, count);
    pt_aten_call call = {
        .g = g,
        .overload = op->overload,
        .args = PT_SCRATCH(g, pt_aten_value, s.arg_count),
        .arg_count = s.arg_count,
        .declared = declared,
        .results = PT_SCRATCH(g, pt_aten_value, count),
        .result_count = count,
    };
    if (!declared || !call.args || !call.results)
        return;

    read_args(m, op, &s, call.args);
    for (size_t i = 0; i < count; i++) {
        const pt_pte_slot *slot = result_slot(m, &s, i);
        if (slot->tensor)
            declared[i] = slot->tensor->declared;
    }
    if (!pt_pte_ok(m))
        return;
    if (op->aten)
        pt_aten_lower(op->aten, &call);
    else
        pt_pte_call_custom(op->custom, &call);
    write_results(m, op, &s, &call);
}

void pt_pte_call_kernel(pt_pte_method *m, size_t at)
{
    const pt_pte_instruction *instruction = &m->instructions[at];
    const pt_pte_operator *op = pt_pte_operator_of(m, instruction);
    if (!op)
        return;
    pt_graph_at(m->g, "instruction %zu (%s)", at, op->full_name);
    pt_graph_note_operator(m->g, "%s", op->full_name);
    pt_fb_vector args = pt_fb_list(instruction->table, CALL_ARGS, 4);
    if (op->intrinsic)
        op->intrinsic(m, args);
    else
        call_operator(m, op, args);
}
