#include "plan/offsets.h"

#include "base/checked.h"

/* Even an empty value has a place of its own, so that every place lies in a buffer. */
static size_t room_for(const pt_offsets *o, const pt_place *place)
{
    return pt_round_up(place->size ? place->size : 1, o->alignment);
}

static void remove_gap(pt_offsets *o, pt_place *gap)
{
    size_t after = --o->gaps.count - (size_t)(gap - o->gaps.at);
    memmove(gap, gap + 1, after * sizeof *gap);
}

static pt_place *tightest_gap(const pt_offsets *o, size_t room)
{
    pt_place *best = NULL;
    for (size_t i = 0; i < o->gaps.count; i++)
        if (o->gaps.at[i].size >= room && (!best || o->gaps.at[i].size < best->size))
            best = &o->gaps.at[i];
    return best;
}

/* Grows the last chunk, from the start of any gap that ends it, or else begins a new one. */
static bool take_from_end(pt_offsets *o, pt_place *place, size_t room)
{
    size_t chunks = o->chunk_sizes.count, start = chunks ? o->chunk_sizes.at[chunks - 1] : 0;
    pt_place *gap = o->gaps.count ? &o->gaps.at[o->gaps.count - 1] : NULL;
    bool gap_ends_it = gap && gap->index + 1 == chunks && gap->offset + gap->size == start;
    if (gap_ends_it)
        start = gap->offset;
    if (chunks == 0 || room > o->chunk_limit - start) {
        start = 0;
        if (!PT_PUSH(o->arena, &o->chunk_sizes, 0))
            return false;
    } else if (gap_ends_it) {
        remove_gap(o, gap);
    }
    place->index = (uint32_t)o->chunk_sizes.count - 1;
    place->offset = start;
    o->chunk_sizes.at[place->index] = start + room;
    return true;
}

bool pt_offsets_take(pt_offsets *o, pt_place *place)
{
    size_t room = room_for(o, place);
    pt_place *gap = tightest_gap(o, room);
    place->pool = PT_IN_BUFFER;
    if (!gap)
        return take_from_end(o, place, room);
    place->index = gap->index;
    place->offset = gap->offset;
    gap->offset += room;
    gap->size -= room;
    if (gap->size == 0)
        remove_gap(o, gap);
    return true;
}

static bool comes_before(const pt_place *a, const pt_place *b)
{
    return a->index != b->index ? a->index < b->index : a->offset < b->offset;
}

static void merge_with_next(pt_offsets *o, size_t at)
{
    pt_place *gap = &o->gaps.at[at], *next = gap + 1;
    if (at + 1 < o->gaps.count && next->index == gap->index &&
        next->offset == gap->offset + gap->size) {
        gap->size += next->size;
        remove_gap(o, next);
    }
}

/* Every search goes through all the gaps, so planning is linear only if there are few. */
static void limit_gaps(pt_offsets *o)
{
    enum { MOST_GAPS = 128 };
    if (o->gaps.count > MOST_GAPS)
        remove_gap(o, tightest_gap(o, 0));
}

static bool add_gap(pt_offsets *o, const pt_place *place)
{
    pt_place gap = {PT_IN_BUFFER, place->index, place->offset, room_for(o, place)};
    if (!PT_PUSH(o->arena, &o->gaps, gap))
        return false;
    size_t at = o->gaps.count - 1;
    for (; at > 0 && comes_before(&gap, &o->gaps.at[at - 1]); at--)
        o->gaps.at[at] = o->gaps.at[at - 1];
    o->gaps.at[at] = gap;
    merge_with_next(o, at);
    if (at > 0)
        merge_with_next(o, at - 1);
    limit_gaps(o);
    return true;
}

bool pt_offsets_return(pt_offsets *o, const pt_place *place)
{
    o->resting[o->resting_count++] = *place;
    o->resting_bytes += room_for(o, place);
    while (o->resting_count == PT_COUNT(o->resting) || o->resting_bytes > o->resting_limit) {
        if (!add_gap(o, o->resting))
            return false;
        o->resting_bytes -= room_for(o, o->resting);
        memmove(o->resting, o->resting + 1, --o->resting_count * sizeof *o->resting);
    }
    return true;
}
