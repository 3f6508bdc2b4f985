/* Runs a method's instructions, and turns its jumps back into branches and loops.
 *
 *   cond:  JumpFalse truth, no;  ...yes;  JumpFalse False, end;  no: ...no;  end:
 *   loop:  first: ...body;  counter += 1;  done = counter == limit;  JumpFalse done, first */
#include "format/pte/method.h"

enum {
    LOOP_TAIL = 3, /* The instructions that count and jump. */

    /* A loop is unrolled if it has no more turns than this, and then no more instructions. */
    MAX_UNROLLED_TURNS = 8,
    MAX_UNROLLED_LENGTH = 256,
};

typedef struct pt_pte_loop {
    size_t first, end; /* Of the body. */
    pt_pte_slot *counter;
    pt_int limit;
} pt_pte_loop;

typedef PT_LIST(pt_pte_change) change_list;

/* ---- Loading ---- */

static void load_instruction(pt_pte_method *m, size_t at, size_t chain_start, size_t chain_length)
{
    pt_pte_instruction *instruction = &m->instructions[at];
    if (instruction->opcode < INSTRUCTION_KERNEL || instruction->opcode > INSTRUCTION_FREE)
        pt_unsupported(m->g, "instruction %zu is of unknown kind %d", at, instruction->opcode);
    if (instruction->opcode != INSTRUCTION_JUMP_FALSE)
        return;

    uint32_t destination = pt_fb_u32(instruction->table, JUMP_DESTINATION);
    instruction->destination = chain_start + destination;
    if (destination > chain_length)
        pt_invalid(m->g, "instruction %zu jumps to %" PRIu32 ", and there are only %zu", at,
                   destination, chain_length);
    else if (instruction->destination <= at)
        m->instructions[instruction->destination].loop_end = at + 1;
}

void pt_pte_load_instructions(pt_pte_method *m)
{
    pt_fb_vector chains = pt_fb_tables(m->plan, PLAN_CHAINS);
    size_t count = 0;
    for (size_t i = 0; i < chains.count; i++) {
        size_t length = pt_fb_tables(pt_fb_child_at(chains, i), CHAIN_INSTRUCTIONS).count;
        count += length;
        if (!pt_check_node_count(m->g, count) || !pt_pte_spend(m, length))
            return;
    }
    m->instructions = PT_SCRATCH(m->g, pt_pte_instruction, count);
    for (size_t i = 0; i < chains.count && pt_pte_ok(m); i++) {
        pt_fb_vector chain = pt_fb_tables(pt_fb_child_at(chains, i), CHAIN_INSTRUCTIONS);
        size_t start = m->instruction_count;
        for (size_t k = 0; k < chain.count && pt_pte_ok(m); k++) {
            pt_fb_table entry = pt_fb_child_at(chain, k);
            m->instructions[m->instruction_count++] = (pt_pte_instruction){
                (pt_pte_opcode)pt_fb_u8(entry, UNION_TAG), pt_fb_child(entry, UNION_TABLE)};
            load_instruction(m, start + k, start, chain.count);
        }
    }
}

/* ---- Looking back on assignments ---- */

static void run_range(pt_pte_method *m, size_t first, size_t end, bool is_loop_body);

/* Runs instructions, puts every slot back as it was, and lists what those that changed had held. */
static change_list try_range(pt_pte_method *m, size_t first, size_t end, bool is_loop_body)
{
    change_list changes = {0};
    size_t mark = m->journal.count;
    if (++m->depth > PT_MAX_NESTING)
        pt_unsupported(m->g, "branches and loops are nested more than %d deep", PT_MAX_NESTING);
    run_range(m, first, end, is_loop_body);
    m->depth--;

    size_t now = ++m->clock;
    while (m->journal.count > mark) {
        pt_pte_change undo = m->journal.at[--m->journal.count];
        pt_pte_change last = {undo.slot, undo.slot->value};
        if (undo.slot->changed_at != now && last.value)
            pt_graph_check_memory(m->g, PT_PUSH(&m->g->arena, &changes, last));
        undo.slot->changed_at = now;
        undo.slot->value = undo.value;
    }
    return changes;
}

/* Gives a slot what comes out of a block, which has the kind of `like`. */
static void receive(pt_pte_method *m, pt_pte_change like, pt_value *x)
{
    like.slot->base = NULL;
    pt_pte_assign(m, like.slot, pt_pte_from_tensor(m->g, like.value->kind, like.value->dtype, x));
}

/* ---- Branches ---- */

/* A jump on a tensor is taken if any of its elements is false. */
static pt_int read_truth(pt_pte_method *m, pt_pte_slot *slot)
{
    pt_graph *g = m->g;
    if (!slot->tensor)
        return pt_pte_read_int(m, slot);
    pt_value *x = pt_cast(g, pt_pte_read_tensor(m, slot), PTERON_BOOL);
    if (!pt_int_is(pt_count(g, x), 1))
        x = pt_reduce(g, x, PT_COMBINE_MIN, (1U << x->shape.rank) - 1, false);
    return pt_item(g, x, 0);
}

static pt_pte_slot *condition_of(pt_pte_method *m, const pt_pte_instruction *jump)
{
    return pt_pte_slot_at(m, pt_fb_u32(jump->table, JUMP_CONDITION));
}

static bool always_jumps_forward(pt_pte_method *m, size_t at)
{
    const pt_pte_instruction *jump = &m->instructions[at];
    if (jump->opcode != INSTRUCTION_JUMP_FALSE || jump->destination <= at)
        return false;
    const pt_pte_slot *condition = condition_of(m, jump);
    return condition->tag == VALUE_BOOL && !condition->was_written &&
           !pt_fb_bool(condition->table, VALUE_CONTENTS);
}

typedef struct side {
    change_list changes;
    pt_value **tensors; /* For each change. */
    pt_block *block;
} side;

/* Which of its values leave the block is known only once both sides have run. */
static side run_side(pt_pte_method *m, size_t first, size_t end)
{
    pt_block_begin(m->g);
    side s = {try_range(m, first, end, false)};
    s.tensors = PT_SCRATCH(m->g, pt_value *, s.changes.count);
    for (size_t i = 0; i < s.changes.count && pt_pte_ok(m); i++)
        s.tensors[i] = pt_pte_as_tensor(m->g, s.changes.at[i].value);
    pt_pte_flush_state(m);
    s.block = pt_block_end(m->g, NULL, 0);
    return s;
}

static void add_result(pt_pte_method *m, change_list *merged, pt_pte_change like, const side *sides,
                       pt_value *yes, pt_value *no)
{
    pt_arena *arena = &m->g->arena;
    pt_graph_check_memory(m->g, PT_PUSH(arena, &sides[0].block->results, yes) &&
                                    PT_PUSH(arena, &sides[1].block->results, no) &&
                                    PT_PUSH(arena, merged, like));
}

/* A slot has a value after the branch if it has one at the end of both sides. */
static change_list merge(pt_pte_method *m, const side *sides)
{
    pt_graph *g = m->g;
    change_list merged = {0};
    const change_list *yes = &sides[0].changes, *no = &sides[1].changes;

    size_t first_stamp = m->clock + 1;
    for (size_t i = 0; i < no->count; i++)
        no->at[i].slot->changed_at = ++m->clock;
    for (size_t i = 0; i < yes->count; i++) {
        pt_pte_slot *slot = yes->at[i].slot;
        if (slot->changed_at >= first_stamp)
            add_result(m, &merged, yes->at[i], sides, sides[0].tensors[i],
                       sides[1].tensors[slot->changed_at - first_stamp]);
        else if (slot->value)
            add_result(m, &merged, yes->at[i], sides, sides[0].tensors[i],
                       pt_pte_as_tensor(g, slot->value));
        slot->changed_at = 0;
    }
    for (size_t i = 0; i < no->count; i++) {
        const pt_pte_slot *slot = no->at[i].slot;
        if (slot->changed_at && slot->value)
            add_result(m, &merged, no->at[i], sides, pt_pte_as_tensor(g, slot->value),
                       sides[1].tensors[i]);
    }
    return merged;
}

static void keep_all(pt_pte_method *m, change_list changes)
{
    for (size_t i = 0; i < changes.count; i++)
        pt_pte_assign(m, changes.at[i].slot, *changes.at[i].value);
}

/* Returns the instruction at which the two sides meet. */
static size_t run_branch(pt_pte_method *m, size_t at, size_t range_end)
{
    pt_graph *g = m->g;
    pt_graph_at(g, "instruction %zu (branch)", at);
    size_t no = m->instructions[at].destination;
    bool has_else = no > at + 1 && always_jumps_forward(m, no - 1);
    size_t yes_end = no - has_else, end = has_else ? m->instructions[no - 1].destination : no;
    if (no <= at || end > range_end) {
        pt_unsupported(g, "the jump to instruction %zu is not part of a cond, a map or a scan",
                       end);
        return range_end;
    }

    pt_int truth = read_truth(m, condition_of(m, &m->instructions[at]));
    if (pt_is_static(truth)) {
        keep_all(m, truth->offset ? try_range(m, at + 1, yes_end, false)
                                  : try_range(m, no, end, false));
        return end;
    }

    pt_pte_flush_state(m);
    side sides[2];
    sides[0] = run_side(m, at + 1, yes_end);
    sides[1] = run_side(m, no, end);
    if (!pt_pte_ok(m))
        return end;

    pt_graph_at(g, "instruction %zu (branch)", at);
    change_list merged = merge(m, sides);
    pt_value **results = PT_SCRATCH(g, pt_value *, merged.count);
    if (results)
        pt_if(g, truth, sides[0].block, sides[1].block, results, merged.count);
    for (size_t i = 0; results && i < merged.count && pt_graph_ok(g); i++)
        receive(m, merged.at[i], results[i]);
    return end;
}

/* ---- Loops ---- */

/* Stacks one turn's result: (stack, item, index). */
void pt_pte_copy_index(pt_pte_method *m, pt_fb_vector args)
{
    pt_graph *g = m->g;
    pt_pte_slot *slot = pt_pte_slot_in(m, args, 0);
    pt_value *item = pt_unsqueeze(g, pt_pte_read_tensor(m, pt_pte_slot_in(m, args, 1)), 0);
    pt_int index = pt_pte_read_int(m, pt_pte_slot_in(m, args, 2));
    if (!m->loop) {
        pt_unsupported(g, "it is outside any map or scan");
        return;
    }

    /* The first item stands in for the others until their turns come. */
    pt_shape shape = item->shape;
    shape.dim[0] = m->loop->limit;
    pt_value *stack = pt_int_is(index, 0)
                          ? pt_broadcast(g, item, &shape)
                          : pt_update_slice(g, pt_pte_read_tensor(m, slot), 0, index, 1, item);
    slot->stack_of = m->loop;
    pt_pte_write(m, slot, pt_pte_from_tensor(g, PT_ATEN_TENSOR, stack->dtype, stack));
}

static bool calls(pt_pte_method *m, size_t at, const char *name, pt_pte_slot *args[3])
{
    const pt_pte_instruction *instruction = &m->instructions[at];
    const pt_pte_operator *op =
        instruction->opcode == INSTRUCTION_KERNEL ? pt_pte_operator_of(m, instruction) : NULL;
    if (!op || strcmp(op->name, name) != 0)
        return false;
    for (size_t i = 0; i < 3; i++)
        args[i] = pt_pte_slot_in(m, pt_fb_list(instruction->table, CALL_ARGS, 4), i);
    return true;
}

static bool match_loop(pt_pte_method *m, size_t first, size_t end, pt_pte_loop *loop)
{
    pt_pte_slot *add[3], *equal[3];
    if (end - first < LOOP_TAIL || !calls(m, end - 3, "executorch_prim::add", add) ||
        !calls(m, end - 2, "executorch_prim::eq", equal))
        return false;
    *loop = (pt_pte_loop){first, end - LOOP_TAIL, add[0], pt_pte_read_int(m, equal[1])};
    return add[2] == loop->counter && equal[0] == loop->counter &&
           equal[2] == condition_of(m, &m->instructions[end - 1]) &&
           pt_int_is(pt_pte_read_int(m, loop->counter), 0) &&
           pt_int_is(pt_pte_read_int(m, add[1]), 1);
}

static void set_counter(pt_pte_method *m, const pt_pte_loop *loop, pt_int value)
{
    pt_pte_write(m, loop->counter, (pt_aten_value){.kind = PT_ATEN_INT, .integer = value});
}

/* Runs the body once, and lists the changes that outlive the turn. */
static change_list run_turn(pt_pte_method *m, const pt_pte_loop *loop, pt_int index)
{
    const pt_pte_loop *outer = m->loop;
    set_counter(m, loop, index);
    m->loop = loop;
    change_list changes = try_range(m, loop->first, loop->end, true);
    m->loop = outer;

    size_t kept = 0;
    for (size_t i = 0; i < changes.count; i++) {
        const pt_pte_slot *slot = changes.at[i].slot;
        if (slot->value || slot->stack_of == loop)
            changes.at[kept++] = changes.at[i];
    }
    changes.count = kept;
    return changes;
}

static pt_value *has_turn(pt_graph *g, const pt_pte_loop *loop, pt_int index)
{
    return pt_cast(g, pt_int_tensor(g, pt_int_less(g, index, loop->limit)), PTERON_BOOL);
}

/* The turns after the first, which has shown what the loop carries and with what shapes. */
static void run_later_turns(pt_pte_method *m, const pt_pte_loop *loop, change_list carried)
{
    pt_graph *g = m->g;
    size_t count = carried.count + 1; /* The counter comes last. */
    pt_value **values = PT_SCRATCH(g, pt_value *, count);
    pt_value **next = PT_SCRATCH(g, pt_value *, 1 + count);
    if (!values || !next)
        return;
    for (size_t i = 0; i < carried.count; i++)
        values[i] = pt_pte_as_tensor(g, carried.at[i].value);
    values[carried.count] = pt_integer(g, PTERON_INT64, 1);

    pt_pte_flush_state(m);
    pt_block_begin(g);
    for (size_t i = 0; i < carried.count; i++)
        receive(m, carried.at[i], pt_block_parameter(g, values[i], 0));
    pt_int index = pt_item(g, pt_block_parameter(g, values[carried.count], 0), 0);
    keep_all(m, run_turn(m, loop, index));
    if (!pt_pte_ok(m))
        return;

    pt_graph_at(g, "instruction %zu (loop)", loop->first);
    index = pt_int_affine(g, index, 1, 1);
    next[0] = has_turn(g, loop, index);
    for (size_t i = 0; i < carried.count; i++)
        next[1 + i] = pt_pte_as_tensor(g, carried.at[i].slot->value);
    next[count] = pt_int_tensor(g, index);
    pt_pte_flush_state(m);
    pt_block *body = pt_block_end(g, next, 1 + count);

    pt_while(g, has_turn(g, loop, pt_int_of(g, 1)), body, values, count);
    for (size_t i = 0; i < carried.count; i++)
        receive(m, carried.at[i], values[i]);
}

static bool is_short(const pt_pte_loop *loop)
{
    int64_t turns = loop->limit->offset;
    return pt_is_static(loop->limit) && turns <= MAX_UNROLLED_TURNS &&
           (turns <= 2 || (size_t)turns * (loop->end - loop->first) <= MAX_UNROLLED_LENGTH);
}

static size_t run_loop(pt_pte_method *m, size_t first, size_t range_end)
{
    pt_graph *g = m->g;
    pt_graph_at(g, "instruction %zu (loop)", first);
    size_t end = m->instructions[first].loop_end;
    pt_pte_loop *loop = PT_SCRATCH(g, pt_pte_loop, 1);
    if (!loop || end > range_end || !match_loop(m, first, end, loop)) {
        pt_unsupported(g, "the jump back from instruction %zu is not part of a map or a scan",
                       end - 1);
        return range_end;
    }
    pt_require_at_least(g, loop->limit, 1, "the length of a map or a scan");

    change_list carried = run_turn(m, loop, pt_int_of(g, 0));
    keep_all(m, carried);
    if (is_short(loop))
        for (int64_t turn = 1; turn < loop->limit->offset; turn++)
            keep_all(m, run_turn(m, loop, pt_int_of(g, turn)));
    else if (pt_pte_ok(m))
        run_later_turns(m, loop, carried);
    set_counter(m, loop, loop->limit);
    return end;
}

/* ---- Straight lines ---- */

static void move(pt_pte_method *m, size_t at)
{
    pt_fb_table table = m->instructions[at].table;
    pt_graph_at(m->g, "instruction %zu (move)", at);
    pt_pte_write(m, pt_pte_slot_at(m, pt_fb_u32(table, MOVE_TO)),
                 pt_pte_read(m, pt_pte_slot_at(m, pt_fb_u32(table, MOVE_FROM))));
}

/* Returns the instruction to go on from. */
static size_t run_instruction(pt_pte_method *m, size_t at, size_t range_end)
{
    switch (m->instructions[at].opcode) {
    case INSTRUCTION_KERNEL: pt_pte_call_kernel(m, at); break;
    case INSTRUCTION_DELEGATE: pt_pte_call_delegate(m, at); break;
    case INSTRUCTION_MOVE: move(m, at); break;
    case INSTRUCTION_JUMP_FALSE: return run_branch(m, at, range_end);
    case INSTRUCTION_FREE: break; /* The plan works out lifetimes for itself. */
    }
    return at + 1;
}

static void run_range(pt_pte_method *m, size_t first, size_t end, bool is_loop_body)
{
    for (size_t at = first; at < end && pt_pte_ok(m) && pt_pte_spend(m, 1);) {
        bool begins_loop = m->instructions[at].loop_end && !(is_loop_body && at == first);
        at = begins_loop ? run_loop(m, at, end) : run_instruction(m, at, end);
    }
}

void pt_pte_run(pt_pte_method *m)
{
    run_range(m, 0, m->instruction_count, false);
}
