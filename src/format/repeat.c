#include "format/repeat.h"

enum { MOST_UNROLLED = 32 };

/* What a loop's body yields, in order. */
enum { GO, TURN, STACK, CARRIED };

static pt_value *unroll(pt_graph *g, int64_t turns, pt_turn take, const void *context,
                        pt_value **carried)
{
    pt_value *parts[MOST_UNROLLED];
    for (int64_t turn = 0; turn < turns; turn++)
        parts[turn] = pt_unsqueeze(g, take(g, context, pt_int_of(g, turn), carried), 0);
    return pt_concat(g, parts, (size_t)turns, 0);
}

pt_value *pt_repeat(pt_graph *g, pt_int turns, pt_turn take, const void *context,
                    pt_value **carried, size_t count)
{
    pt_require_at_least(g, turns, 1, "the number of steps");
    if (!pt_graph_ok(g))
        return g->stand_in;
    if (pt_is_static(turns) && turns->offset <= MOST_UNROLLED)
        return unroll(g, turns->offset, take, context, carried);

    /* The first turn comes before the loop, to show what type a turn yields. */
    pt_value *first = pt_unsqueeze(g, take(g, context, pt_int_of(g, 0), carried), 0);
    pt_shape shape = first->shape;
    shape.dim[0] = turns;
    pt_value *values[CARRIED + PT_REPEAT_MAX_CARRIED];
    pt_value *next[CARRIED + PT_REPEAT_MAX_CARRIED] = {0};
    pt_value *limit = pt_int_tensor(g, turns);
    values[TURN] = pt_integer(g, PTERON_INT64, 1);
    values[GO] = pt_binary(g, PT_FN_LT, values[TURN], limit);
    values[STACK] = pt_broadcast(g, first, &shape);
    memcpy(values + CARRIED, carried, count * sizeof *carried);

    pt_block_begin(g);
    for (size_t i = TURN; i < CARRIED + count; i++)
        next[i] = pt_block_parameter(g, values[i], 0);
    pt_int turn = pt_item(g, next[TURN], 0);
    pt_value *part = pt_unsqueeze(g, take(g, context, turn, next + CARRIED), 0);
    next[STACK] = pt_update_slice(g, next[STACK], 0, turn, 1, part);
    next[TURN] = pt_int_tensor(g, pt_int_affine(g, turn, 1, 1));
    next[GO] = pt_binary(g, PT_FN_LT, next[TURN], limit);
    pt_block *body = pt_block_end(g, next, CARRIED + count);
    pt_while(g, values[GO], body, values + TURN, CARRIED - TURN + count);
    memcpy(carried, values + CARRIED, count * sizeof *carried);
    return values[STACK];
}
