/* Names inputs and outputs after keyword arguments and the keys of dictionaries.
 *
 * The exporter stores how they nest as PyTorch serializes it, [version, node]. A node has a "type",
 * which is null for a leaf, its children as "children_spec", and a "context". That of a dictionary
 * is the list of its keys, as JSON within a string. */
#include "format/pte/program.h"
#include "format/wire/json.h"

typedef struct walk {
    pt_arena scratch;
    PT_LIST(pt_bytes) keys; /* For each leaf, the one that it is directly under; or empty. */
    bool out_of_memory;
} walk;

/* NULL for what is not JSON. Names are optional, so that is no error. */
static const pt_json *parse(walk *w, pt_bytes text)
{
    const pt_json *root = NULL;
    pteron_status status =
        text.size ? pt_json_parse(&w->scratch, text, "", &root, NULL) : PTERON_OK;
    w->out_of_memory |= status == PTERON_NO_MEMORY;
    return status == PTERON_OK ? root : NULL;
}

/* The parser has bounded the depth. */
static void visit(walk *w, const pt_json *node, pt_bytes key)
{
    if (pt_bytes_equal(pt_json_text(pt_json_get(node, "type")), "null")) {
        w->out_of_memory |= !PT_PUSH(&w->scratch, &w->keys, key);
        return;
    }
    const pt_json *children = pt_json_get(node, "children_spec");
    const pt_json *keys = parse(w, pt_json_text(pt_json_get(node, "context")));
    for (size_t i = 0; i < pt_json_count(children); i++)
        visit(w, pt_json_item(children, i), pt_json_text(pt_json_item(keys, i)));
}

static bool give_names(pt_arena *arena, walk *w, pteron_tensor_info *infos)
{
    pt_table taken = {0};
    for (size_t i = 0; i < w->keys.count; i++) {
        pt_bytes key = w->keys.at[i];
        if (!key.size || pt_names_get(&taken, key))
            continue;
        infos[i].name = pt_arena_string(arena, key);
        if (!infos[i].name || !pt_names_put(&taken, &w->scratch, key, &infos[i]))
            return false;
    }
    return true;
}

bool pt_pte_name_from_tree(pt_arena *arena, pt_bytes tree, pteron_tensor_info *infos, size_t count)
{
    walk w = {.scratch = {arena->allocator}};
    visit(&w, pt_json_item(parse(&w, tree), 1), (pt_bytes){0});

    /* Mutated inputs come first among the outputs, and are not in the tree. */
    bool done = !w.out_of_memory &&
                (w.keys.count > count || give_names(arena, &w, infos + count - w.keys.count));
    pt_arena_free(&w.scratch);
    return done;
}
