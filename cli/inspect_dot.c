/* Draws a method in Graphviz's language. Constants are left out, since they would crowd it. */
#include "inspect.h"

#include <string.h>

typedef struct drawing {
    const char *name; /* Its nodes are this and their index. */
    bool *is_drawn;
    size_t room;
} drawing;

/* Inside a label's quotes. */
static void print_line(const char *text)
{
    phrase escaped = {""};
    for (size_t at = 0; *text && at + 2 < sizeof escaped.text; text++) {
        if (*text == '"' || *text == '\\')
            escaped.text[at++] = '\\';
        escaped.text[at++] = *text;
    }
    print_text(stdout, escaped.text);
    fputs(escaped.text[0] ? "\\n" : "", stdout);
}

static void draw_node(void *context, const pteron_node_info *node)
{
    drawing *d = context;
    if (node->index == d->room) {
        d->room = 2 * d->room + 64;
        d->is_drawn = regrow(d->is_drawn, node->index * sizeof(bool), d->room * sizeof(bool));
    }
    bool is_of_constant =
        node->input_count == 1 && !d->is_drawn[node->inputs[0]] && strcmp(node->op, "output") != 0;
    if (strcmp(node->op, "constant") == 0 || is_of_constant)
        return;
    d->is_drawn[node->index] = true;
    phrase title = {""};
    append(&title, "%s%s%s", node->op, *node->functions ? ": " : "", node->functions);
    printf("    %s%zu [label=\"", d->name, node->index);
    print_line(title.text);
    print_line(node->type);
    print_line(node->source);
    puts("\"];");
    for (size_t i = 0; i < node->input_count; i++)
        if (d->is_drawn[node->inputs[i]])
            printf("    %s%zu -> %s%zu;\n", d->name, node->inputs[i], d->name, node->index);
}

static void draw(const pteron_model *model, const char *method, pteron_view view, const char *name)
{
    drawing d = {name};
    pteron_error err;
    printf("  subgraph cluster_%s {\n    label=\"%s\";\n", name, name);
    require(pteron_model_inspect(model, method, view, draw_node, &d, &err), &err);
    puts("  }");
    release(d.is_drawn);
}

void print_dot(const pteron_model *model, const char *method)
{
    puts("digraph {\n  node [shape=box, fontname=Helvetica, fontsize=10];");
    draw(model, method, PTERON_VIEW_IMPORTED, "imported");
    draw(model, method, PTERON_VIEW_OPTIMIZED, "optimized");
    puts("}");
}
