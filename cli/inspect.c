/* pteron inspect: what is in a file, and how a device would run it. */
#include "inspect.h"

#include "commands.h"

#include <stdlib.h>
#include <string.h>

static void add_to(tallies *t, const char *name, uint64_t bytes)
{
    size_t at = 0;
    while (at < t->count && strcmp(t->items[at].name, name) != 0)
        at++;
    if (at == t->room) {
        t->room = 2 * t->room + 8;
        t->items = regrow(t->items, t->count * sizeof *t->items, t->room * sizeof *t->items);
    }
    if (at == t->count)
        t->items[t->count++].name = memcpy(allocate(strlen(name) + 1, 1), name, strlen(name) + 1);
    t->items[at].count++;
    t->items[at].bytes += bytes;
}

static int compare_tallies(const void *left, const void *right)
{
    const tally *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void sort_tallies(tallies *t)
{
    if (t->count)
        qsort(t->items, t->count, sizeof *t->items, compare_tallies);
}

static void free_tallies(tallies *t)
{
    for (size_t i = 0; i < t->count; i++)
        release(t->items[i].name);
    release(t->items);
}

static void count_operator(void *context, const pteron_node_info *node)
{
    survey *s = context;
    if (strcmp(node->op, node->delegate) == 0)
        add_to(&s->delegates, node->op, 0);
    else
        add_to(&s->operators, node->op, 0);
}

static void count_weight(void *context, const pteron_node_info *node)
{
    if (node->constant_bytes)
        add_to(&((survey *)context)->weights, pteron_dtype_name(node->dtype), node->constant_bytes);
}

static survey take_survey(const job *j, const pteron_method_info *method)
{
    survey s = {method, .memory.size = sizeof s.memory};
    pteron_session_options wanted = {sizeof wanted, j->device, j->options->precision};
    pteron_error *err = &s.refusal;
    if (!pteron_model_inspect(j->model, method->name, PTERON_VIEW_FILE, count_operator, &s, err) &&
        !pteron_model_inspect(j->model, method->name, PTERON_VIEW_IMPORTED, count_weight, &s,
                              err) &&
        !pteron_session_create(j->model, &wanted, &s.session, err) &&
        !pteron_session_prepare(s.session, method->name, err))
        pteron_model_measure(j->model, method->name, &wanted, NULL, 0, &s.memory,
                             &s.memory_failure);
    sort_tallies(&s.delegates);
    sort_tallies(&s.operators);
    sort_tallies(&s.weights);
    return s;
}

static void free_survey(survey *s)
{
    free_tallies(&s->delegates);
    free_tallies(&s->operators);
    free_tallies(&s->weights);
    pteron_session_free(s->session);
}

static void print_opening(const job *j)
{
    const pteron_device_info *device = pteron_device_describe(j->device);
    if (j->options->json) {
        printf("{\"format\": \"%s\", \"device\": ", pteron_model_format(j->model));
        print_json(stdout, device->name);
        fputs(", \"methods\": [", stdout);
        return;
    }
    printf("format  %s\ndevice  %s: ", pteron_model_format(j->model), device->name);
    print_text(stdout, device->description);
    putchar('\n');
}

static void print_methods(const job *j)
{
    const options *o = j->options;
    const pteron_method_info *method;
    print_opening(j);
    for (size_t i = 0, shown = 0; (method = pteron_model_method(j->model, i)); i++) {
        if (o->method && method != j->method)
            continue;
        survey s = take_survey(j, method);
        fputs(o->json && shown++ ? ",\n" : "", stdout);
        (o->json ? print_survey_as_json : print_survey)(&s);
        free_survey(&s);
    }
    fputs(o->json ? "]}\n" : "", stdout);
}

void command_inspect(const options *o)
{
    job j = open_job(o, NULL);
    if (o->dot)
        print_dot(j.model, j.method->name);
    else
        print_methods(&j);
    close_job(&j);
}
