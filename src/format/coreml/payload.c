/* The payload of ExecuTorch's CoreMLBackend: a folder, flattened, that holds a Core ML model and
 * the names of the call's arguments. The files come first, and then a JSON index, backwards. */
#include "format/coreml/lower.h"
#include "format/coreml/package.h"
#include "format/pte/delegate.h"
#include "format/wire/json.h"

/* Begins a payload that is only a reference to one function of a folder that methods share. */
#define REFERENCE_MAGIC "CMJR"

/* Parsing this many bytes is about as much work as visiting one node. */
enum { BYTES_PER_WORK = 16 };

typedef struct flat_folder {
    pt_bytes bytes;
    const pt_json *nodes;
    const pt_json *root;
    uint64_t handed_out; /* The bytes of the index and of each file that has been read. */
} flat_folder;

static pt_bytes without_padding(pt_bytes bytes)
{
    while (bytes.size && !bytes.data[bytes.size - 1])
        bytes.size--;
    return bytes;
}

/* Copies the index the right way round, up to the brace that closes it. */
static pt_bytes reverse_index(pt_arena *arena, pt_bytes bytes)
{
    size_t end = bytes.size, size = 0, depth = 0;
    for (bool quoted = false, escaped = false; size < end && (depth || !size); size++) {
        uint8_t c = bytes.data[end - 1 - size];
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        depth += !quoted && c == '{';
        depth -= !quoted && c == '}';
    }
    uint8_t *text = PT_NEW(arena, uint8_t, size);
    for (size_t i = 0; text && i < size; i++)
        text[i] = bytes.data[end - 1 - i];
    return (pt_bytes){text, size};
}

static pteron_status open_flat(pt_arena *arena, pt_bytes bytes, flat_folder *out, pteron_error *err)
{
    const pt_json *index;
    pt_bytes unpadded = without_padding(bytes), text = reverse_index(arena, unpadded);
    if (!text.data)
        return pt_fail_memory(err, text.size);
    PT_TRY(pt_json_parse(arena, text, "the index of the Core ML payload", &index, err));
    const pt_json *nodes = pt_json_get(index, "nodes");
    *out = (flat_folder){bytes, nodes, pt_json_item(nodes, pt_json_count(nodes) - 1),
                         text.size + bytes.size - unpadded.size};
    return PTERON_OK;
}

static const pt_json *find_node(const flat_folder *folder, const char *path)
{
    const pt_json *node = folder->root;
    while (node && *path) {
        pt_bytes name = {(const uint8_t *)path, strcspn(path, "/")};
        const pt_json *child = pt_json_member(pt_json_get(node, "children"), name);
        node = pt_json_item(folder->nodes, pt_json_uint(child));
        path += name.size + (path[name.size] == '/');
    }
    return node;
}

static pteron_status read_flat(void *context, const char *path, pt_bytes *out, pteron_error *err)
{
    flat_folder *folder = context;
    const pt_json *region = pt_json_get(find_node(folder, path), "dataRegion");
    if (!region)
        return pt_fail(err, PTERON_IO_ERROR, "the Core ML payload has no file '%s'", path);
    if (!pt_bytes_part(folder->bytes, pt_json_uint(pt_json_get(region, "offset")),
                       pt_json_uint(pt_json_get(region, "size")), out))
        return pt_fail(err, PTERON_BAD_MODEL, "the file '%s' lies outside its Core ML payload",
                       path);
    folder->handed_out += out->size;
    return PTERON_OK;
}

typedef struct payload {
    const pt_mil_function *function;
    const pt_json *inputs, *outputs; /* Their names, in the order of the call's arguments. */
    uint64_t parsed;                 /* In bytes. Weight files are found, and not parsed. */
} payload;

static pteron_status open_function(pt_arena *arena, pt_bytes bytes, pt_bytes name, payload *out,
                                   pteron_error *err)
{
    flat_folder flat;
    pt_bytes text;
    const pt_json *metadata;
    PT_TRY(open_flat(arena, bytes, &flat, err));
    PT_TRY(read_flat(&flat, "metadata.json", &text, err));
    PT_TRY(pt_json_parse(arena, text, "metadata.json", &metadata, err));
    const pt_json *methods = pt_json_get(metadata, "methods");
    const pt_json *names = methods ? pt_json_member(methods, name) : metadata;
    out->inputs = pt_json_get(names, "inputNames");
    out->outputs = pt_json_get(names, "outputNames");

    pt_coreml_model model;
    const pt_json *package = find_node(&flat, "model.mlpackage");
    flat.root = package ? package : find_node(&flat, "model.mlmodelc");
    PT_TRY(pt_coreml_open_folder(arena, &(pt_coreml_folder){read_flat, &flat}, &model, err));
    out->parsed = flat.handed_out;
    for (size_t i = 0; i < model.program.weight_files.count; i++)
        out->parsed -= model.program.weight_files.at[i]->bytes.size;
    out->function = pt_names_get(&model.program.functions, name);
    if (!out->function)
        return pt_fail(err, PTERON_BAD_MODEL, "the Core ML payload has no function '%.*s'",
                       PT_NAME(name));
    return PTERON_OK;
}

static pteron_status open_payload(pt_delegate_call *call, payload *out, pteron_error *err)
{
    pt_arena *arena = &call->g->arena;
    if (!pt_bytes_match(call->payload, 0, REFERENCE_MAGIC))
        return open_function(arena, call->payload, pt_name_of("main"), out, err);
    const pt_json *reference;
    pt_bytes text = {call->payload.data + strlen(REFERENCE_MAGIC),
                     call->payload.size - strlen(REFERENCE_MAGIC)};
    pt_delegate_spend(call, text.size / BYTES_PER_WORK);
    PT_TRY(pt_json_parse(arena, text, "the Core ML payload's reference", &reference, err));
    pt_bytes shared = pt_delegate_named_data(call, pt_json_text(pt_json_get(reference, "key")));
    return open_function(arena, shared, pt_json_text(pt_json_get(reference, "functionName")), out,
                         err);
}

/* Numbers cross the boundary as tensors of one element. */
static pt_value *read_input(pt_delegate_call *call, size_t index)
{
    pt_aten_value value = pt_delegate_read(call, index);
    if (value.tensor)
        return value.tensor;
    if (value.kind == PT_ATEN_DOUBLE)
        return pt_real(call->g, PTERON_FLOAT32, value.real);
    if (value.kind == PT_ATEN_INT || value.kind == PT_ATEN_BOOL)
        return pt_int_tensor(call->g, value.integer);
    return pt_invalid(call->g, "argument %zu is not a tensor or a number", index);
}

static void write_output(pt_delegate_call *call, size_t index, pt_value *y)
{
    pt_aten_value value = {PT_ATEN_TENSOR, y->dtype, y};
    if (!call->args[index].declared.dtype && !pt_is_float(y->dtype))
        value = (pt_aten_value){PT_ATEN_INT, .integer = pt_item(call->g, y, 0)};
    pt_delegate_write(call, index, value);
}

static void lower_payload(pt_delegate_call *call, const payload *p)
{
    pt_graph *g = call->g;
    size_t inputs = pt_json_count(p->inputs), outputs = pt_json_count(p->outputs);
    if (inputs + outputs != call->arg_count) {
        pt_invalid(g,
                   "the Core ML model has %zu inputs and %zu outputs, and the call %zu arguments",
                   inputs, outputs, call->arg_count);
        return;
    }
    pt_mil_port *ports = PT_SCRATCH(g, pt_mil_port, call->arg_count);
    const char *state_prefix = pt_arena_format(&g->arena, "%s.", call->id);
    if (!ports || !pt_graph_check_memory(g, state_prefix != NULL))
        return;
    for (size_t i = 0; i < inputs; i++)
        ports[i] = (pt_mil_port){pt_json_text(pt_json_item(p->inputs, i)), read_input(call, i)};
    for (size_t i = 0; i < outputs; i++)
        ports[inputs + i].name = pt_json_text(pt_json_item(p->outputs, i));
    size_t lowered = pt_mil_lower(&(pt_mil_invocation){g, p->function, call->place, state_prefix,
                                                       ports, ports + inputs, inputs, outputs});
    pt_delegate_spend(call, lowered);
    for (size_t i = inputs; i < call->arg_count; i++)
        write_output(call, i, ports[i].value);
}

void pt_import_coreml(pt_delegate_call *call)
{
    payload p;
    pteron_error err;
    pteron_status status = open_payload(call, &p, &err);
    if (status != PTERON_OK) {
        pt_graph_fail(call->g, status == PTERON_IO_ERROR ? PTERON_BAD_MODEL : status, "%s",
                      err.message);
        return;
    }
    if (!pt_delegate_spend(call, (size_t)(p.parsed / BYTES_PER_WORK)))
        return;
    pt_mil_find_missing(p.function, call->missing);
    if (!call->missing->count)
        lower_payload(call, &p);
}
