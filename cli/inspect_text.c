/* Prints a method's survey, for people and as JSON. */
#include "inspect.h"

#include <math.h>

static const char *const POOLS[] = {"weights", "activations", "state", "scratch"};

static size_t pool_bytes(const pteron_pools *pools, size_t index)
{
    const pteron_block *blocks[] = {&pools->weights, &pools->activations, &pools->state,
                                    &pools->scratch};
    return blocks[index]->size;
}

static const pteron_step_info *step_of(const survey *s, size_t index)
{
    return s->refusal.status ? NULL : pteron_session_step(s->session, s->method->name, index);
}

/* ---- For people ---- */

static void print_size(uint64_t bytes)
{
    if (bytes < 1000)
        printf("%" PRIu64 " B", bytes);
    else if (bytes < 1000000)
        printf("%.1f kB", (double)bytes / 1e3);
    else
        printf("%.1f MB", (double)bytes / 1e6);
}

static void print_tensor(const char *role, const pteron_tensor_info *info)
{
    printf("  %-11s", role);
    print_text(stdout, info->name);
    printf(" %s", type_phrase(info->dtype, info->rank, info->shape).text);
    for (int axis = 0; axis < info->rank; axis++) {
        if (is_dynamic(info, axis) && info->bound[axis] == INT64_MAX)
            printf(", axis %d of any extent", axis);
        else if (is_dynamic(info, axis))
            printf(", axis %d up to %" PRId64, axis, info->bound[axis]);
    }
    if (info->scale != 0)
        printf(", scale %g and zero point %" PRId32, info->scale, info->zero_point);
    if (info->sample_rate)
        printf(", at %" PRIu32 " Hz", info->sample_rate);
    if (info->label_count)
        printf(", %zu labels", info->label_count);
    putchar('\n');
}

static void print_tallies(const char *title, const tallies *t)
{
    for (size_t i = 0; i < t->count; i++) {
        printf("  %-11s%5" PRIu64 " ", i ? "" : title, t->items[i].count);
        print_text(stdout, t->items[i].name);
        if (t->items[i].bytes) {
            fputs(": ", stdout);
            print_size(t->items[i].bytes);
        }
        putchar('\n');
    }
}

static void print_memory(const survey *s)
{
    printf("  %-11s", "memory");
    if (s->memory_failure.status) {
        fputs("unknown, since a run on zeros failed: ", stdout);
        print_text(stdout, s->memory_failure.message);
    }
    for (size_t i = 0; !s->memory_failure.status && i < COUNT(POOLS); i++) {
        printf("%s%s ", i ? ", " : "", POOLS[i]);
        print_size(pool_bytes(&s->memory, i));
    }
    putchar('\n');
}

void print_survey(const survey *s)
{
    fputs("\nmethod ", stdout);
    print_text(stdout, s->method->name);
    putchar('\n');
    for (size_t i = 0; i < s->method->input_count; i++)
        print_tensor(i ? "" : "inputs", s->method->inputs[i]);
    for (size_t i = 0; i < s->method->output_count; i++)
        print_tensor(i ? "" : "outputs", s->method->outputs[i]);
    print_tallies("delegates", &s->delegates);
    print_tallies("operators", &s->operators);
    print_tallies("weights", &s->weights);
    if (s->refusal.status) {
        printf("  %-11s", "cannot run");
        print_text(stdout, s->refusal.message);
        putchar('\n');
        return;
    }
    print_memory(s);
    const pteron_step_info *step;
    for (size_t i = 0; (step = step_of(s, i)); i++) {
        printf("  %-11s%5zu %-6s %-14s ", i ? "" : "plan", i, step->device, step->kernel);
        print_text(stdout, step->source);
        putchar('\n');
    }
}

/* ---- As JSON ---- */

static void print_tensors_as_json(const char *key, const pteron_tensor_info *const *infos,
                                  size_t count)
{
    printf(", \"%s\": [", key);
    for (size_t i = 0; i < count; i++) {
        const pteron_tensor_info *info = infos[i];
        fputs(i ? ", {" : "{", stdout);
        print_type_as_json(info->name, info->dtype, info->rank, info->shape);
        fputs(", \"bound\": [", stdout);
        for (int axis = 0; axis < info->rank; axis++) {
            fputs(axis ? ", " : "", stdout);
            if (info->bound[axis] == INT64_MAX)
                fputs("null", stdout);
            else
                printf("%" PRId64, info->bound[axis]);
        }
        fputs("], \"dynamic_axes\": [", stdout);
        for (int axis = 0, shown = 0; axis < info->rank; axis++)
            if (is_dynamic(info, axis))
                printf("%s%d", shown++ ? ", " : "", axis);
        fputs("], \"scale\": ", stdout);
        print_json_number(info->scale != 0 ? info->scale : NAN);
        printf(", \"zero_point\": %" PRId32 "}", info->zero_point);
    }
    putchar(']');
}

static void print_tallies_as_json(const char *key, const tallies *t)
{
    printf(",\n\"%s\": {", key);
    for (size_t i = 0; i < t->count; i++) {
        fputs(i ? ", " : "", stdout);
        print_json(stdout, t->items[i].name);
        printf(": %" PRIu64, t->items[i].bytes ? t->items[i].bytes : t->items[i].count);
    }
    putchar('}');
}

static void print_plan_as_json(const survey *s)
{
    const pteron_step_info *step;
    fputs(",\n\"plan\": [", stdout);
    for (size_t i = 0; (step = step_of(s, i)); i++) {
        printf("%s{\"op\": \"%s\", \"device\": \"%s\", \"kernel\": \"%s\", \"source\": ",
               i ? ",\n" : "", step->op, step->device, step->kernel);
        print_json(stdout, step->source);
        putchar('}');
    }
    putchar(']');
}

void print_survey_as_json(const survey *s)
{
    fputs("{\"name\": ", stdout);
    print_json(stdout, s->method->name);
    print_tensors_as_json("inputs", s->method->inputs, s->method->input_count);
    print_tensors_as_json("outputs", s->method->outputs, s->method->output_count);
    print_tallies_as_json("delegates", &s->delegates);
    print_tallies_as_json("operators", &s->operators);
    print_tallies_as_json("weight_bytes", &s->weights);
    fputs(",\n\"error\": ", stdout);
    if (s->refusal.status)
        print_json(stdout, s->refusal.message);
    else
        fputs("null", stdout);
    bool is_measured = !s->refusal.status && !s->memory_failure.status;
    fputs(", \"memory\": ", stdout);
    for (size_t i = 0; is_measured && i < COUNT(POOLS); i++)
        printf("%s\"%s\": %zu", i ? ", " : "{", POOLS[i], pool_bytes(&s->memory, i));
    fputs(is_measured ? "}" : "null", stdout);
    print_plan_as_json(s);
    putchar('}');
}
