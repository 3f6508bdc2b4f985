/* Making constants: from a file's bytes, from numbers, and by folding. */
#include "graph/constant.h"
#include "graph/declared.h"

#include "base/checked.h"
#include "graph/build.h"
#include "graph/op.h"
#include "graph/work.h"

typedef struct pt_blob {
    struct pt_blob *next;
    bool is_marked;
    _Alignas(16) uint8_t data[];
} pt_blob;

static pt_blob *make_blob(pt_graph *g, size_t size)
{
    size_t total;
    pt_blob *blob = pt_checked_add(size, sizeof *blob, &total)
                        ? pt_allocate_zeroed(&g->keep.allocator, 1, total)
                        : NULL;
    if (!pt_graph_check_memory(g, blob != NULL))
        return NULL;
    blob->next = g->blobs;
    return g->blobs = blob;
}

void pt_blob_mark(pt_blob *blob)
{
    if (blob)
        blob->is_marked = true;
}

void pt_blobs_sweep(pt_graph *g)
{
    for (pt_blob **link = &g->blobs; *link;) {
        pt_blob *blob = *link;
        if (blob->is_marked) {
            blob->is_marked = false;
            link = &blob->next;
        } else {
            *link = blob->next;
            pt_release(&g->keep.allocator, blob);
        }
    }
}

size_t pt_static_bytes(const pt_value *v)
{
    pt_tensor t = pt_value_tensor(&(pt_value){.dtype = v->dtype, .shape = v->shape}, NULL);
    size_t bytes;
    pt_dense_bytes(t.dtype, t.rank, t.shape, &bytes);
    return bytes;
}

static bool is_mapped(const pt_graph *g, const void *data)
{
    for (size_t i = 0; i < g->mapping_count; i++)
        if ((uintptr_t)data - (uintptr_t)g->mappings[i].data < g->mappings[i].size)
            return true;
    return false;
}

static pt_value *emit_constant(pt_graph *g, const pt_type *type, const void *data, bool in_file,
                               pt_blob *blob)
{
    pt_node spec = {.op = PT_OP_CONSTANT, .output_count = 1, .types = type, .data = data};
    spec.in_file = in_file;
    spec.is_mapped = in_file && is_mapped(g, data);
    spec.blob = blob;
    return pt_emit(g, &spec);
}

typedef enum custody { IN_FILE, KEPT, COPIED } custody;

static pt_value *constant(pt_graph *g, pteron_dtype dtype, const pt_shape *shape, pt_bytes bytes,
                          custody how)
{
    int64_t extents[PT_MAX_RANK];
    size_t size;
    for (int axis = 0; axis < shape->rank; axis++)
        extents[axis] = pt_require_static(g, shape->dim[axis], "a constant's extent");
    if (!pt_dense_bytes(dtype, shape->rank, extents, &size))
        return pt_invalid(g, "a constant has the impossible type %s",
                          pt_type_text(dtype, shape->rank, extents).text);
    if (bytes.size < size)
        return pt_invalid(g, "a constant %s has %zu bytes, wanted %zu",
                          pt_type_text(dtype, shape->rank, extents).text, bytes.size, size);
    if (!pt_graph_ok(g))
        return g->stand_in;

    pt_type type = {.dtype = dtype, .shape = pt_shape_of(g, (size_t)shape->rank, extents)};
    bool is_aligned = (uintptr_t)bytes.data % (size_t)pt_max(1, (int64_t)pt_dtype_size(dtype)) == 0;
    if (how != COPIED && is_aligned && size)
        return emit_constant(g, &type, bytes.data, how == IN_FILE, NULL);
    pt_blob *blob = make_blob(g, size);
    if (!blob)
        return g->stand_in;
    if (size)
        memcpy(blob->data, bytes.data, size);
    return emit_constant(g, &type, blob->data, false, blob);
}

pt_value *pt_constant_in_file(pt_graph *g, pteron_dtype dtype, const pt_shape *shape,
                              pt_bytes bytes)
{
    return constant(g, dtype, shape, bytes, IN_FILE);
}

pt_value *pt_constant_kept(pt_graph *g, pteron_dtype dtype, const pt_shape *shape, pt_bytes bytes)
{
    return constant(g, dtype, shape, bytes, KEPT);
}

pt_value *pt_constant_copy(pt_graph *g, pteron_dtype dtype, const pt_shape *shape, pt_bytes bytes)
{
    return constant(g, dtype, shape, bytes, COPIED);
}

static pt_value *number(pt_graph *g, pteron_dtype dtype, pteron_dtype from, pt_number value)
{
    if (!pt_dtype_size(dtype) || pt_is_complex(dtype))
        return pt_invalid(g, "a number cannot have the dtype %s", pteron_dtype_name(dtype));
    _Alignas(pt_number) uint8_t storage[sizeof(pt_number)] = {0};
    pt_number args[3] = {value};
    pt_tensor_store(&(pt_tensor){.data = storage, .dtype = dtype}, 0,
                    pt_fn_evaluate(PT_FN_CAST, from, dtype, args));
    return pt_constant_copy(g, dtype, &(pt_shape){0}, (pt_bytes){storage, sizeof storage});
}

pt_value *pt_real(pt_graph *g, pteron_dtype dtype, double value)
{
    return number(g, dtype, PTERON_FLOAT64, (pt_number){.f = value});
}

pt_value *pt_integer(pt_graph *g, pteron_dtype dtype, int64_t value)
{
    return number(g, dtype, PTERON_INT64, (pt_number){.i = value});
}

bool pt_is_uniform(const pt_value *x, double *number)
{
    pt_tensor t;
    if (!x || !pt_constant_tensor(pt_root(x), &t) || pt_tensor_count(&t) == 0)
        return false;
    int64_t first = pt_tensor_load(&t, 0).i, count = pt_tensor_count(&t);
    for (int64_t i = 1; i < count; i++)
        if (pt_tensor_load(&t, i).i != first)
            return false;
    *number = pt_tensor_load_real(&t, 0);
    return true;
}

/* ---- Folding ---- */

bool pt_can_fold(const pt_node *node)
{
    bool computes =
        pt_has_trait(node, PT_TRAIT_KERNEL) || (node->op == PT_OP_RESHAPE && !node->out->layout);
    if (!computes || !node->out->is_fixed)
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->in[i] && pt_root(node->in[i])->node->op != PT_OP_CONSTANT)
            return false;
    return true;
}

/* References are slow and cannot be cancelled, so the time that folding takes must follow from the
 * size of the file. Arithmetic on shapes is always allowed, since importers rely on its results. */
static bool spend_on_folding(pt_graph *g, const pt_node *node)
{
    enum { FREE_WORK = 1 << 10, LEAST_WORK = 1 << 24, WORK_PER_BYTE = 128 };
    double work = pt_node_work(node, NULL);
    if (work <= FREE_WORK)
        return true;
    if (g->folded_work + work > LEAST_WORK + (double)g->file_size * WORK_PER_BYTE)
        return false;
    g->folded_work += work;
    return true;
}

bool pt_fold(pt_graph *g, const pt_node *node, pt_value **results)
{
    if (!spend_on_folding(g, node))
        return false;
    pt_tensor *in = PT_SCRATCH(g, pt_tensor, node->input_count), out[PT_MAX_KERNEL_RESULTS] = {0};
    pt_blob *blobs[PT_MAX_KERNEL_RESULTS] = {0};
    bool is_empty = true;
    for (uint32_t i = 0; i < node->output_count; i++) {
        results[i] = g->stand_in;
        blobs[i] = make_blob(g, pt_static_bytes(&node->out[i]));
        out[i] = pt_value_tensor(&node->out[i], NULL);
        out[i].data = blobs[i] ? blobs[i]->data : NULL;
        is_empty &= pt_tensor_count(&out[i]) == 0;
    }
    if (!pt_graph_ok(g))
        return true;
    for (uint32_t i = 0; i < node->input_count; i++)
        pt_constant_tensor(node->in[i], &in[i]);

    pt_declared_watch(g->declared, node, in, g->origin);
    if (!is_empty && node->op == PT_OP_RESHAPE)
        pt_tensor_copy(&in[0], out[0].data);
    else if (!is_empty && pt_op_row(node->op)->reference(node, in, out, NULL) != PTERON_OK)
        return false;
    for (uint32_t i = 0; i < node->output_count; i++) {
        pt_type type = {.dtype = node->out[i].dtype, .shape = node->out[i].shape};
        results[i] = emit_constant(g, &type, out[i].data, false, blobs[i]);
    }
    return true;
}
