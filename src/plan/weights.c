#include "plan/weights.h"

#include "base/file.h"
#include "graph/constant.h"
#include "plan/backend.h"

static void mix(pt_weight_key *key, const void *data, size_t size)
{
    for (size_t i = 0; i < PT_COUNT(key->half); i++)
        key->half[i] = pt_hash(key->half[i], data, size);
}

pt_weight_key pt_weight_key_of(const pt_node *node, uint32_t inputs, const void *recipe,
                               size_t recipe_size)
{
    pt_weight_key key = {{0, 1}};
    mix(&key, recipe, recipe_size);
    for (uint32_t i = 0; i < node->input_count; i++) {
        pt_tensor t;
        if (!pt_has_input(inputs, i) || !pt_constant_tensor(node->in[i], &t))
            continue;
        const pt_value *root = pt_root(node->in[i]);
        int64_t header[] = {i, t.dtype, t.rank, t.offset};
        mix(&key, header, sizeof header);
        mix(&key, t.shape, sizeof t.shape);
        mix(&key, t.stride, sizeof t.stride);
        if (root->node->in_file)
            mix(&key, (const void *)&t.data, sizeof t.data);
        else
            mix(&key, t.data, pt_static_bytes(root));
    }
    return key;
}

void pt_weights_evict(const pt_node *node, uint32_t inputs)
{
    for (uint32_t i = 0; i < node->input_count; i++) {
        const pt_value *root = pt_has_input(inputs, i) && node->in[i] ? pt_root(node->in[i]) : NULL;
        if (root && root->node->is_mapped)
            pt_file_evict((pt_bytes){root->node->data, pt_static_bytes(root)});
    }
}

/* The link on the key's path that holds `wanted`, which may be NULL. */
static pt_weights **link_to(pt_weight_cache *cache, pt_weight_key key, const pt_weights *wanted)
{
    pt_weights **link = &cache->root;
    for (uint64_t bits = key.half[0]; *link != wanted; bits >>= 1)
        link = &(*link)->below[bits & 1];
    return link;
}

pt_weights *pt_weights_find(pt_weight_cache *cache, pt_weight_key key)
{
    pt_mutex_lock(&cache->mutex);
    pt_weights *weights = cache->root;
    for (uint64_t bits = key.half[0]; weights && memcmp(&weights->key, &key, sizeof key) != 0;
         bits >>= 1)
        weights = weights->below[bits & 1];
    if (weights)
        weights->users++;
    pt_mutex_unlock(&cache->mutex);
    return weights;
}

void pt_weights_add(pt_weight_cache *cache, pt_weight_key key, pt_weights *weights)
{
    pt_mutex_lock(&cache->mutex);
    *weights = (pt_weights){key, 1, weights->bytes};
    cache->bytes += weights->bytes;
    *link_to(cache, key, NULL) = weights;
    pt_mutex_unlock(&cache->mutex);
}

/* Any leaf beneath it has its path so far, and so can take its place. */
static void unlink_weights(pt_weights **link)
{
    pt_weights *gone = *link, **last = link;
    while ((*last)->below[0] || (*last)->below[1])
        last = &(*last)->below[!(*last)->below[0]];
    pt_weights *leaf = *last;
    *last = NULL;
    if (leaf != gone) {
        memcpy(leaf->below, gone->below, sizeof leaf->below);
        *link = leaf;
    }
}

bool pt_weights_drop(pt_weight_cache *cache, pt_weights *weights)
{
    pt_mutex_lock(&cache->mutex);
    bool is_last = --weights->users == 0;
    if (is_last) {
        unlink_weights(link_to(cache, weights->key, weights));
        cache->bytes -= weights->bytes;
    }
    pt_mutex_unlock(&cache->mutex);
    return is_last;
}
