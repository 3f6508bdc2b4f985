/* Delegate calls: hands each payload to its importer, or says why it cannot run. */
#include "base/names.h"
#include "format/pte/method.h"

#ifndef PT_WITH_XNNPACK
#define pt_import_xnnpack NULL
#endif
#ifndef PT_WITH_VULKAN_PAYLOAD
#define pt_import_vulkan NULL
#endif
#ifndef PT_WITH_MPS
#define pt_import_mps NULL
#endif
#ifndef PT_WITH_COREML
#define pt_import_coreml NULL
#endif

typedef struct backend {
    const char *id;
    void (*import)(pt_delegate_call *call);
    const char *compiled_for; /* If the payload is machine code and not a graph. */
} backend;

static const backend backends[] = {
    {"XnnpackBackend", pt_import_xnnpack},
    {"VulkanBackend", pt_import_vulkan},
    {"MPSBackend", pt_import_mps},
    {"CoreMLBackend", pt_import_coreml},
    {"QnnBackend", NULL, "Qualcomm's NPUs"},
    {"EthosUBackend", NULL, "Arm's Ethos-U NPUs"},
    {"ArmBackend", NULL, "Arm's Ethos-U NPUs"},
    {"OpenvinoBackend", NULL, "an OpenVINO device"},
    {"NeuropilotBackend", NULL, "MediaTek's NPUs"},
    {"NeutronBackend", NULL, "NXP's Neutron NPUs"},
    {"EnnBackend", NULL, "Samsung's Exynos NPUs"},
    {"CudaBackend", NULL, "NVIDIA's GPUs"},
    {"MetalBackend", NULL, "Apple's GPUs"},
};

#define EXPORT_AGAIN "export the model again with the XNNPACK partitioner, or with none"

/* NULL, with the graph failed, unless the payload can be imported. */
static const backend *find_backend(pt_graph *g, pt_fb_table delegate)
{
    pt_bytes id = pt_fb_string(delegate, DELEGATE_BACKEND);
    for (const backend *b = backends; b < backends + PT_COUNT(backends); b++) {
        if (!pt_bytes_equal(id, b->id))
            continue;
        if (b->import)
            return b;
        if (b->compiled_for)
            pt_unsupported(
                g, "the %s delegate holds code compiled for %s, and no graph: " EXPORT_AGAIN, b->id,
                b->compiled_for);
        else
            pt_unsupported(g, "the importer for the %s delegate was left out of this build", b->id);
        return NULL;
    }
    pt_unsupported(g, "the delegate '%.*s' is not one that Pteron reads: " EXPORT_AGAIN,
                   PT_NAME(id));
    return NULL;
}

void pt_pte_check_backends(pt_pte_method *m)
{
    pt_fb_vector delegates = pt_fb_tables(m->plan, PLAN_DELEGATES);
    for (size_t i = 0; i < delegates.count && pt_pte_ok(m); i++)
        find_backend(m->g, pt_fb_child_at(delegates, i));
}

static const pt_delegate_arg *describe_args(pt_pte_method *m, pt_fb_vector indices)
{
    pt_delegate_arg *args =
        pt_pte_spend(m, indices.count) ? PT_SCRATCH(m->g, pt_delegate_arg, indices.count) : NULL;
    for (size_t i = 0; args && i < indices.count; i++) {
        const pt_pte_slot *slot = pt_pte_slot_in(m, indices, i);
        const pt_pte_tensor *tensor = slot->tensor;
        args[i].slot = (uint32_t)pt_fb_uint_at(indices, i);
        if (tensor) {
            args[i].declared = tensor->declared;
            args[i].is_unset = !slot->was_written && !slot->base && !slot->state &&
                               !tensor->data_index && !tensor->is_external;
            memcpy(args[i].dim_order, tensor->dim_order, sizeof args[i].dim_order);
        }
    }
    return args;
}

static pt_fb_table delegate_at(pt_pte_method *m, uint32_t index)
{
    pt_fb_vector delegates = pt_fb_tables(m->plan, PLAN_DELEGATES);
    if (index < delegates.count)
        return pt_fb_child_at(delegates, index);
    pt_invalid(m->g, "delegate %" PRIu32 " is out of range: there are %zu", index, delegates.count);
    return (pt_fb_table){0};
}

void pt_pte_call_delegate(pt_pte_method *m, size_t at)
{
    pt_graph *g = m->g;
    pt_graph_at(g, "instruction %zu", at);
    pt_fb_table table = m->instructions[at].table;
    uint32_t index = pt_fb_u32(table, CALL_TARGET);
    pt_fb_table delegate = delegate_at(m, index);
    const backend *b = find_backend(g, delegate);
    if (!b)
        return;

    pt_fb_vector args = pt_fb_list(table, CALL_ARGS, 4);
    pt_delegate_call call = {
        .g = g,
        .file = m->file,
        .payload = pt_pte_payload(m, delegate),
        .args = describe_args(m, args),
        .arg_count = args.count,
        .place = pt_arena_format(&g->arena, "instruction %zu (%s)", at, b->id),
        .id = pt_arena_format(&g->arena, "%s/delegate%" PRIu32, m->info->name, index),
        .missing = &m->missing,
        .method = m,
    };
    if (pt_graph_check_memory(g, call.place && call.id) && pt_graph_ok(g)) {
        pt_graph_at(g, "%s", call.place);
        g->delegate = b->id;
        pt_graph_note_operator(g, "%s", b->id);
        b->import(&call);
        g->delegate = NULL;
    }
}

static pt_pte_slot *arg_slot(pt_delegate_call *call, size_t index)
{
    if (index < call->arg_count)
        return pt_pte_slot_at(call->method, call->args[index].slot);
    pt_invalid(call->g, "the payload uses argument %zu, and the call has only %zu", index,
               call->arg_count);
    return &call->method->nowhere;
}

pt_aten_value pt_delegate_read(pt_delegate_call *call, size_t index)
{
    return pt_pte_read(call->method, arg_slot(call, index));
}

void pt_delegate_write(pt_delegate_call *call, size_t index, pt_aten_value value)
{
    pt_pte_slot *slot = arg_slot(call, index);
    if (slot->tensor && value.kind == PT_ATEN_TENSOR) {
        const pt_aten_declared *declared = &slot->tensor->declared;
        value.tensor =
            pt_to_rank(call->g, value.tensor, declared->rank + pt_is_complex(declared->dtype));
    }
    pt_pte_write(call->method, slot, value);
}

pt_bytes pt_delegate_named_data(pt_delegate_call *call, pt_bytes key)
{
    return pt_pte_named_data(call->method, key);
}

bool pt_delegate_spend(pt_delegate_call *call, size_t work)
{
    return pt_pte_spend(call->method, work);
}

pt_aten_value pt_delegate_string(pt_delegate_call *call, pt_bytes text)
{
    return pt_pte_string(call->method, text);
}

pt_aten_value pt_delegate_list(pt_delegate_call *call, size_t count)
{
    return pt_pte_list(call->method, count);
}

bool pt_delegate_split(pt_delegate_call *call, const char *magic, pt_bytes *flatbuffer,
                       pt_bytes *data)
{
    enum { MAGIC_AT = 4, OFFSET_AT = 10, SIZE_AT = 14, DATA_OFFSET_AT = 18, DATA_SIZE_AT = 22 };
    pt_bytes blob = call->payload;
    *flatbuffer = blob;
    if (pt_bytes_match(blob, MAGIC_AT, magic) &&
        !(pt_bytes_part(blob, pt_bytes_uint(blob, OFFSET_AT, 4), pt_bytes_uint(blob, SIZE_AT, 4),
                        flatbuffer) &&
          pt_bytes_part(blob, pt_bytes_uint(blob, DATA_OFFSET_AT, 4),
                        pt_bytes_uint(blob, DATA_SIZE_AT, 8), data)))
        pt_invalid(call->g,
                   "the payload is cut short: its header describes more than its %zu bytes",
                   blob.size);
    return pt_graph_ok(call->g);
}

void pt_delegate_check_damage(pt_delegate_call *call, const pt_fb *fb)
{
    if (fb->damaged)
        pt_error_set(&call->g->error, PTERON_BAD_MODEL, "%s: the payload is damaged or cut short",
                     call->place);
}
