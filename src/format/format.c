#include "format/format.h"

#include <stdio.h>

pteron_tensor_info *pt_model_add_method(pt_model_file *file, pt_bytes name, size_t input_count,
                                        size_t output_count)
{
    pt_arena *arena = &file->arena;
    size_t count = input_count + output_count;
    pteron_tensor_info *infos = PT_NEW(arena, pteron_tensor_info, count);
    const pteron_tensor_info **list = PT_NEW(arena, const pteron_tensor_info *, count);
    if (!infos || !list)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        list[i] = &infos[i];
        infos[i].name = i < input_count ? pt_arena_format(arena, "input%zu", i)
                                        : pt_arena_format(arena, "output%zu", i - input_count);
        if (!infos[i].name)
            return NULL;
    }
    pteron_method_info method = {pt_arena_string(arena, name), input_count, output_count, list,
                                 list + input_count};
    return method.name && PT_PUSH(arena, &file->methods, method) ? infos : NULL;
}

uint64_t pt_model_size(const pt_model_file *file)
{
    uint64_t size = file->span.bytes.size;
    for (size_t i = 0; i < file->data_files.count; i++)
        size += file->data_files.at[i].span.bytes.size;
    for (size_t i = 0; file->folder && i < file->mappings.count; i++)
        size += file->mappings.at[i].size;
    return size;
}

bool pt_check_node_count(pt_graph *g, size_t count)
{
    if (count > PT_MAX_NODES)
        pt_unsupported(g, "there are %zu nodes, more than the limit of %u", count, PT_MAX_NODES);
    return pt_graph_ok(g);
}

const pteron_custom_op *pt_model_custom_op(const pt_model_file *file, const char *name)
{
    const pteron_custom_op *any_overload = NULL;
    for (size_t i = 0; i < file->custom_ops.count; i++) {
        const pteron_custom_op *op = &file->custom_ops.at[i];
        size_t length = strlen(op->name);
        if (strcmp(op->name, name) == 0)
            return op;
        if (strncmp(op->name, name, length) == 0 && name[length] == '.')
            any_overload = op;
    }
    return any_overload;
}

void pt_missing_add(pt_missing *missing, const char *format, ...)
{
    char name[128], quoted[sizeof name + 2];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(name, sizeof name, format, args);
    va_end(args);
    (void)snprintf(quoted, sizeof quoted, "'%s'", name);
    if (strstr(missing->names, quoted))
        return;
    static const char more[] = " and more";
    if (strlen(missing->names) + strlen(quoted) + sizeof ", " + sizeof more < sizeof missing->names)
        pt_append(missing->names, sizeof missing->names, "%s%s", missing->count ? ", " : "",
                  quoted);
    else if (!strstr(missing->names, more))
        pt_append(missing->names, sizeof missing->names, "%s", more);
    missing->count++;
}

bool pt_missing_report(const pt_missing *missing, pt_graph *g, const char *advice)
{
    if (missing->count == 0)
        return false;
    g->origin = "";
    if (g->error.status != PTERON_NO_MEMORY) /* Any other failure may well follow from these. */
        g->error.status = PTERON_OK;
    pt_unsupported(g, "Pteron has no operator%s %s; %s", missing->count > 1 ? "s" : "",
                   missing->names, advice);
    return true;
}
