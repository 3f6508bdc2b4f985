/* Merges the values of threads that work on one thing, in an order that never changes. The includer
 * defines the type `Partial`, a scalar or a vector, and `merge`, which commutes. */

Partial merge(Partial a, Partial b);

shared Partial partials[GROUP_SIZE];

/* A team is `lanes` threads, a power of two, that lie `gap` apart. Every thread of the workgroup
 * calls this, and gets its team's value. */
Partial merge_lanes(Partial value, int lane, int lanes, int gap)
{
    int self = local_index();
#ifdef SUBGROUPS
    int together = clamp(subgroup_width() / gap, 1, lanes);
    [[unroll]] for (int span = 1; span < GROUP_SIZE; span <<= 1)
        if (span < together)
            value = merge(value, subgroupShuffleXor(value, span * gap));
    if (together == lanes)
        return value;
    partials[self] = value;
    barrier();
    value = partials[self - lane * gap];
    for (int other = together; other < lanes; other += together)
        value = merge(value, partials[self + (other - lane) * gap]);
#else
    partials[self] = value;
    barrier();
    for (int span = lanes >> 1; span > 0; span >>= 1) {
        if (lane < span) {
            value = merge(value, partials[self + span * gap]);
            partials[self] = value;
        }
        barrier();
    }
    value = partials[self - lane * gap];
#endif
    barrier();
    return value;
}
