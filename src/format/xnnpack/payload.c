/* Imports an XNNPACK payload: finds its flatbuffer, and walks its nodes. */
#include "format/xnnpack/payload.h"

enum { MAGIC_AT = 4 };
enum { GRAPH_NODES = 1, GRAPH_VALUES };
enum { NODE_TAG, NODE_TABLE, NODE_CLAMP = 3 };

static bool read_header(pt_xnn_payload *p)
{
    if (pt_delegate_split(p->call, "XH00", &p->fb.span.bytes, &p->data) &&
        !pt_bytes_match(p->fb.span.bytes, MAGIC_AT, "XN00") &&
        !pt_bytes_match(p->fb.span.bytes, MAGIC_AT, "XN01"))
        pt_unsupported(p->g, "the payload is not an XNNPACK graph of version XN00 or XN01");
    return pt_graph_ok(p->g);
}

static void find_missing(pt_fb_vector nodes, pt_missing *missing)
{
    for (size_t i = 0; i < nodes.count; i++) {
        uint8_t tag = pt_fb_u8(pt_fb_child_at(nodes, i), NODE_TAG);
        if (!pt_xnn_find_kind(tag))
            pt_missing_add(missing, "XNNPACK node type %d", tag);
    }
}

static void import_graph(pt_xnn_payload *p, pt_fb_vector nodes)
{
    pt_xnn_load_values(p, pt_fb_tables(p->root, GRAPH_VALUES));
    for (size_t i = 0; i < nodes.count && pt_graph_ok(p->g); i++) {
        pt_fb_table node = pt_fb_child_at(nodes, i);
        const pt_xnn_kind *kind = pt_xnn_find_kind(pt_fb_u8(node, NODE_TAG));
        pt_graph_at(p->g, "%s, node %zu (%s)", p->call->place, i, kind->name);
        pt_graph_note_operator(p->g, "%s", kind->name);
        pt_xnn_lower(p, kind, pt_fb_child(node, NODE_TABLE), pt_fb_child(node, NODE_CLAMP));
    }
    pt_graph_at(p->g, "%s", p->call->place);
    pt_xnn_write_outputs(p);
}

void pt_import_xnnpack(pt_delegate_call *call)
{
    pt_xnn_payload p = {.g = call->g, .call = call};
    if (!read_header(&p))
        return;
    p.root = pt_fb_root(&p.fb);
    pt_fb_vector nodes = pt_fb_tables(p.root, GRAPH_NODES);
    if (!pt_check_node_count(p.g, nodes.count) ||
        !pt_delegate_spend(call, nodes.count + pt_fb_tables(p.root, GRAPH_VALUES).count))
        return;
    find_missing(nodes, call->missing);
    if (!call->missing->count)
        import_graph(&p, nodes);
    pt_delegate_check_damage(call, &p.fb);
}
