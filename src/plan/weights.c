#include "plan/weights.h"

#include "base/file.h"
#include "graph/constant.h"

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
    for (uint32_t i = 0; i < node->input_count && i < 32; i++) {
        pt_tensor t;
        if (!(inputs >> i & 1) || !pt_constant_tensor(node->in[i], &t))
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
    for (uint32_t i = 0; i < node->input_count && i < 32; i++) {
        const pt_value *root = inputs >> i & 1 && node->in[i] ? pt_root(node->in[i]) : NULL;
        if (root && root->node->is_mapped)
            pt_file_evict((pt_bytes){root->node->data, pt_static_bytes(root)});
    }
}

static pt_weights **bucket(pt_weight_cache *cache, pt_weight_key key)
{
    return &cache->buckets[key.half[0] % PT_COUNT(cache->buckets)];
}

pt_weights *pt_weights_find(pt_weight_cache *cache, pt_weight_key key)
{
    pt_mutex_lock(&cache->mutex);
    pt_weights *weights = *bucket(cache, key);
    while (weights && memcmp(&weights->key, &key, sizeof key) != 0)
        weights = weights->next;
    if (weights)
        weights->users++;
    pt_mutex_unlock(&cache->mutex);
    return weights;
}

void pt_weights_add(pt_weight_cache *cache, pt_weight_key key, pt_weights *weights)
{
    pt_mutex_lock(&cache->mutex);
    *weights = (pt_weights){key, 1, weights->bytes, *bucket(cache, key)};
    cache->bytes += weights->bytes;
    *bucket(cache, key) = weights;
    pt_mutex_unlock(&cache->mutex);
}

bool pt_weights_drop(pt_weight_cache *cache, pt_weights *weights)
{
    pt_mutex_lock(&cache->mutex);
    bool is_last = --weights->users == 0;
    pt_weights **link = bucket(cache, weights->key);
    while (is_last && *link != weights)
        link = &(*link)->next;
    if (is_last) {
        *link = weights->next;
        cache->bytes -= weights->bytes;
    }
    pt_mutex_unlock(&cache->mutex);
    return is_last;
}
