/* Finds the values that a method uses, which tells a live scalar input from a leftover one. */
#include "format/pte/program.h"

typedef struct search {
    bool *is_mentioned;
    size_t value_count;
    uint64_t *work_left;
} search;

static bool spend(search *s, size_t work)
{
    *s->work_left -= work < *s->work_left ? work : *s->work_left;
    return *s->work_left > 0;
}

static void mention(search *s, uint64_t index)
{
    if (index < s->value_count)
        s->is_mentioned[index] = true;
}

static void mention_all(search *s, pt_fb_vector indices)
{
    for (size_t i = 0; i < indices.count && spend(s, 1); i++)
        mention(s, pt_fb_uint_at(indices, i));
}

static void search_instruction(search *s, pt_fb_table instruction)
{
    pt_fb_table table = pt_fb_child(instruction, UNION_TABLE);
    switch (pt_fb_u8(instruction, UNION_TAG)) {
    case INSTRUCTION_KERNEL:
    case INSTRUCTION_DELEGATE: mention_all(s, pt_fb_list(table, CALL_ARGS, 4)); break;
    case INSTRUCTION_MOVE: mention(s, pt_fb_u32(table, MOVE_FROM)); break;
    case INSTRUCTION_JUMP_FALSE: mention(s, pt_fb_u32(table, JUMP_CONDITION)); break;
    default: break;
    }
}

pt_fb_vector pt_pte_list_items(pt_pte_tag tag, pt_fb_table table)
{
    if (tag == VALUE_INT_LIST)
        return pt_fb_list(table, VALUE_CONTENTS, 8);
    if (tag == VALUE_TENSOR_LIST || tag == VALUE_OPTIONAL_TENSOR_LIST)
        return pt_fb_list(table, VALUE_CONTENTS, 4);
    return (pt_fb_vector){0};
}

bool *pt_pte_find_mentions(pt_arena *arena, pt_fb_table plan, uint64_t *work_left)
{
    pt_fb_vector values = pt_fb_tables(plan, PLAN_VALUES), chains = pt_fb_tables(plan, PLAN_CHAINS);
    search s = {PT_NEW(arena, bool, values.count), values.count, work_left};
    if (!s.is_mentioned)
        return NULL;
    for (size_t i = 0; i < values.count; i++) {
        pt_fb_table value = pt_fb_child_at(values, i);
        mention_all(&s, pt_pte_list_items((pt_pte_tag)pt_fb_u8(value, UNION_TAG),
                                          pt_fb_child(value, UNION_TABLE)));
    }
    for (size_t i = 0; i < chains.count && spend(&s, 1); i++) {
        pt_fb_vector chain = pt_fb_tables(pt_fb_child_at(chains, i), CHAIN_INSTRUCTIONS);
        for (size_t k = 0; k < chain.count && spend(&s, 1); k++)
            search_instruction(&s, pt_fb_child_at(chain, k));
    }
    return s.is_mentioned;
}
