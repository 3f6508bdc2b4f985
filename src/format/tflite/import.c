#include "format/tflite/import.h"
#include "format/tflite/metadata.h"

#include "base/checked.h"
#include "format/tflite/operator.h"

enum { MAX_DEPTH = 16 };
#define BUDGET ((int64_t)1 << 20)

static const pt_tfl_row *const builtin_families[] = {
    pt_tfl_elementwise, pt_tfl_conversions, pt_tfl_layers,    pt_tfl_shapes,  pt_tfl_slices,
    pt_tfl_indexing,    pt_tfl_reductions,  pt_tfl_recurrent, pt_tfl_control, pt_tfl_stablehlo,
    pt_tfl_random,      pt_tfl_suppression, pt_tfl_hashing,   NULL,
};

static const pt_tfl_row *const custom_families[] = {pt_tfl_mediapipe, pt_tfl_detection,
                                                    pt_tfl_signal, NULL};

const char *pt_tfl_state_name(const pt_tfl_scope *scope, pt_bytes stem, size_t index)
{
    pt_graph *g = scope->importer->g;
    const char *name =
        pt_arena_format(&g->keep, "%.*s#%zu.%zu", PT_NAME(stem), scope->index, index);
    return pt_graph_check_memory(g, name != NULL) ? name : "";
}

static bool spend(pt_tfl_importer *importer, size_t amount)
{
    importer->budget -= (int64_t)amount;
    if (importer->budget < 0)
        pt_unsupported(importer->g,
                       "the method has over %" PRId64 " tensors and operands once its subgraphs "
                       "are inlined",
                       BUDGET);
    return pt_graph_ok(importer->g);
}

/* ---- Finding an operator ---- */

typedef struct resolved {
    pt_text name;
    const pt_tfl_row *row; /* NULL if Pteron lacks it. */
    const pteron_custom_op *supplied;
} resolved;

static const pt_tfl_row *find_row(const pt_tfl_row *const *families, const char *name)
{
    for (; *families; families++)
        for (const pt_tfl_row *row = *families; row->name; row++)
            if (strcmp(row->name, name) == 0)
                return row;
    return NULL;
}

static resolved resolve(const pt_tfl_importer *importer, pt_fb_table code)
{
    resolved r = {{""}, NULL, NULL};
    int64_t builtin = pt_tfl_builtin_code(code);
    if (builtin == BUILTIN_CUSTOM) {
        pt_bytes name = pt_fb_string(code, CODE_CUSTOM);
        pt_append(r.name.text, sizeof r.name.text, "%.*s", PT_NAME(name));
        r.supplied = pt_model_custom_op(importer->file, r.name.text);
        r.row = r.supplied ? &pt_tfl_supplied : find_row(custom_families, r.name.text);
    } else if (pt_tfl_builtin_name(builtin)) {
        pt_append(r.name.text, sizeof r.name.text, "%s", pt_tfl_builtin_name(builtin));
        r.row = find_row(builtin_families, r.name.text);
    } else {
        pt_append(r.name.text, sizeof r.name.text, "builtin %" PRId64, builtin);
    }
    return r;
}

static void add_missing_types(pt_missing *missing, pt_fb_vector tensors)
{
    for (size_t i = 0; i < tensors.count; i++) {
        pt_fb_table tensor = pt_fb_child_at(tensors, i);
        uint8_t type = pt_fb_u8(tensor, TENSOR_TYPE);
        if (type == TYPE_STRING || type == TYPE_VARIANT)
            pt_missing_add(missing, "%s tensors", type == TYPE_STRING ? "string" : "variant");
        else if (type != TYPE_RESOURCE && !pt_tfl_dtype(tensor))
            pt_missing_add(missing, "tensors of type %d", type);
    }
}

void pt_tfl_report_missing(pt_tfl_importer *importer)
{
    pt_missing missing = {0};
    pt_fb_vector subgraphs = pt_fb_tables(importer->model, MODEL_SUBGRAPHS);
    for (size_t s = 0; s < subgraphs.count; s++) {
        pt_fb_vector tensors = pt_fb_tables(pt_fb_child_at(subgraphs, s), SUBGRAPH_TENSORS);
        pt_fb_vector operations = pt_fb_tables(pt_fb_child_at(subgraphs, s), SUBGRAPH_OPERATORS);
        if (!spend(importer, tensors.count + operations.count))
            return;
        for (size_t i = 0; i < operations.count; i++) {
            resolved r =
                resolve(importer, pt_tfl_code_of(importer->model, pt_fb_child_at(operations, i)));
            if (!r.row)
                pt_missing_add(&missing, "%s", r.name.text);
        }
        add_missing_types(&missing, tensors);
    }
    pt_missing_report(&missing, importer->g,
                      "convert the model with LiteRT's numeric builtins alone and before any Edge "
                      "TPU compiler, or supply them as custom operators");
}

/* ---- Subgraphs ---- */

pt_tfl_scope *pt_tfl_enter(pt_tfl_importer *importer, int64_t subgraph, int depth)
{
    pt_graph *g = importer->g;
    pt_fb_vector subgraphs = pt_fb_tables(importer->model, MODEL_SUBGRAPHS);
    if ((uint64_t)subgraph >= subgraphs.count)
        pt_invalid(g, "calls subgraph %" PRId64 ", and the file has %zu", subgraph,
                   subgraphs.count);
    if (depth > MAX_DEPTH)
        pt_unsupported(g, "subgraphs call each other %d deep, wanted at most %d", depth, MAX_DEPTH);
    if (!pt_graph_ok(g))
        return NULL;
    pt_fb_table table = pt_fb_child_at(subgraphs, (size_t)subgraph);
    pt_fb_vector tables = pt_fb_tables(table, SUBGRAPH_TENSORS);
    if (!spend(importer, 1 + tables.count))
        return NULL;
    pt_tfl_scope *scope = PT_SCRATCH(g, pt_tfl_scope, 1);
    pt_tfl_tensor *tensors = PT_SCRATCH(g, pt_tfl_tensor, tables.count);
    if (!scope || !tensors)
        return NULL;
    *scope = (pt_tfl_scope){importer, (size_t)subgraph, depth, table, tables, tensors};
    return scope;
}

static void apply(pt_graph *g, const pt_tfl_op *op)
{
    pt_value *result = op->row->import(g, op);
    if (result)
        pt_tfl_yield(op, 0, result);
}

static void import_operator(pt_tfl_scope *scope, size_t index, pt_fb_table table)
{
    pt_graph *g = scope->importer->g;
    pt_fb_table code = pt_tfl_code_of(scope->importer->model, table);
    resolved r = resolve(scope->importer, code);
    pt_tfl_op op = {
        .scope = scope,
        .index = index,
        .table = table,
        .row = r.row,
        .supplied = r.supplied,
        .version = pt_fb_int(code, CODE_VERSION, 4, 1),
        .inputs = pt_fb_list(table, OPERATOR_INPUTS, 4),
        .outputs = pt_fb_list(table, OPERATOR_OUTPUTS, 4),
        .options = pt_fb_child(table, pt_fb_has(table, OPERATOR_OPTIONS_2) ? OPERATOR_OPTIONS_2
                                                                           : OPERATOR_OPTIONS),
    };
    if (table.fb->damaged || !spend(scope->importer, op.inputs.count + op.outputs.count))
        return;
    if (!r.row) {
        pt_tfl_report_missing(scope->importer);
        return;
    }
    if (scope->index)
        pt_graph_at(g, "subgraph %zu, operator %zu (%s)", scope->index, index, r.name.text);
    else
        pt_graph_at(g, "operator %zu (%s)", index, r.name.text);
    pt_graph_note_operator(g, "%s", r.name.text);

    apply(g, &op);
    if (r.row->parts == PT_TFL_BY_PARTS && pt_is_complex(pt_tfl_result(&op, 0)->dtype)) {
        op.is_imaginary = true;
        apply(g, &op);
    }
}

void pt_tfl_run(pt_tfl_scope *scope)
{
    pt_graph *g = scope->importer->g;
    const char *caller = g->origin;
    pt_fb_vector operations = pt_fb_tables(scope->table, SUBGRAPH_OPERATORS);
    spend(scope->importer, operations.count);
    for (size_t i = 0; i < operations.count && pt_graph_ok(g) && !operations.fb->damaged; i++)
        import_operator(scope, i, pt_fb_child_at(operations, i));
    if (operations.fb->damaged)
        pt_invalid(g, PT_TFL_DAMAGED);
    g->origin = caller;
}

/* ---- A method's inputs and outputs ---- */

static pt_tfl_tensor *method_tensor(pt_tfl_scope *scope, pt_fb_vector indices, size_t i)
{
    pt_tfl_tensor *t = pt_tfl_tensor_at(scope, pt_fb_int_at(indices, i));
    if (!t->dtype || pt_is_packed(t->dtype))
        pt_unsupported(scope->importer->g,
                       "the tensor is a resource or narrower than a byte, wanted whole numbers");
    return t;
}

/* The app may have resized it, so its shape is the one in `info`. */
static void add_input(pt_graph *g, pt_tfl_tensor *t, const pteron_tensor_info *info)
{
    pt_shape shape = pt_shape_of(g, 0, NULL);
    for (int axis = 0; axis < info->rank; axis++) {
        int64_t declared = info->shape[axis];
        pt_shape_push(g, &shape,
                      info->dynamic_axes >> axis & 1
                          ? pt_open_extent(g, pt_min(declared, 1), INT32_MAX, declared)
                          : pt_int_of(g, declared));
    }
    if (!pt_is_complex(t->dtype)) {
        t->value = pt_input(g, t->dtype, &shape);
        return;
    }
    pt_shape_push(g, &shape, pt_int_of(g, 2));
    pt_tfl_split_complex(t, pt_input(g, pt_compute_dtype(t->dtype), &shape));
}

static void add_output(pt_graph *g, pt_tfl_tensor *t)
{
    pt_value *x = pt_tfl_narrow(t);
    pt_output(g, pt_is_complex(t->dtype) ? pt_join_complex(g, x, t->imaginary)
                                         : pt_cast(g, x, t->dtype));
}

void pt_tfl_import(pt_graph *g, const pt_model_file *file, pt_fb_table model,
                   const pteron_method_info *method)
{
    pt_tfl_importer importer = {.g = g, .file = file, .model = model, .budget = BUDGET};
    importer.allows_halves = g->declared && pt_tfl_allows_halves(model);
    pt_tfl_scope *scope = pt_tfl_enter(&importer, method->stored_index, 0);
    if (!scope)
        return;
    pt_fb_vector inputs = pt_fb_list(scope->table, SUBGRAPH_INPUTS, 4);
    for (size_t i = 0; i < method->input_count; i++) {
        pt_graph_at(g, "input %zu", i);
        add_input(g, method_tensor(scope, inputs, i), method->inputs[i]);
    }
    pt_tfl_run(scope);
    pt_fb_vector outputs = pt_fb_list(scope->table, SUBGRAPH_OUTPUTS, 4);
    for (size_t i = 0; i < outputs.count; i++) {
        pt_graph_at(g, "output %zu", i);
        add_output(g, method_tensor(scope, outputs, i));
    }
}
