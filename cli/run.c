/* pteron run: runs a method, and shows its outputs. */
#include "bundled.h"
#include "commands.h"
#include "each.h"
#include "expect.h"
#include "labels.h"
#include "summary.h"
#include "tensor.h"

static labels given_labels(const options *o)
{
    if (!o->labels)
        return (labels){0};
    file f = read_file(o->labels);
    labels given = read_labels(&f);
    release(f.bytes);
    return given;
}

static void check_labels(const job *j, labels given)
{
    phrase types = {""};
    for (size_t i = 0; i < j->method->output_count; i++) {
        if (labels_suit(given, &j->outputs[i]))
            return;
        append(&types, "%s%s", i ? ", " : "", tensor_type(&j->outputs[i]).text);
    }
    refuse("'%s' has %zu labels, and no output is a list of that many scores: the model gave %s",
           j->options->labels, given.count, types.text);
}

static labels labels_for(const pteron_tensor_info *info, labels given)
{
    return given.count ? given : (labels){info->labels, info->label_count};
}

static void print_as_text(const job *j, labels given)
{
    print_inputs(j);
    for (size_t i = 0; i < j->method->output_count; i++) {
        const pteron_tensor_info *info = j->method->outputs[i];
        print_summary(info, &j->outputs[i]);
        if (labels_suit(labels_for(info, given), &j->outputs[i]))
            print_top_five(labels_for(info, given), &j->outputs[i], info);
    }
}

static void print_as_json(const job *j, labels given)
{
    begin_json_line(j->options);
    if (j->options->out) {
        fputs(", \"folder\": ", stdout);
        print_json(stdout, j->options->out);
    }
    fputs(", \"outputs\": [", stdout);
    for (size_t i = 0; i < j->method->output_count; i++) {
        const pteron_tensor_info *info = j->method->outputs[i];
        const pteron_tensor *t = &j->outputs[i];
        fputs(i ? ", {" : "{", stdout);
        print_type_as_json(info->name, t->dtype, t->rank, t->shape);
        if (labels_suit(labels_for(info, given), t)) {
            fputs(", \"top\": ", stdout);
            print_top_five_as_json(labels_for(info, given), t, info);
        }
        if (!j->options->out) {
            fputs(", \"values\": ", stdout);
            print_values_as_json(info, t);
        }
        putchar('}');
    }
    puts("]}");
}

static void run_once(job *j, const void *context)
{
    const labels *given = context;
    make_inputs(j, false);
    run_job(j);
    if (given->count)
        check_labels(j, *given);
    write_outputs(j->options, j->outputs, j->method->output_count);
    (j->options->jsonl ? print_as_json : print_as_text)(j, *given);
    if (j->options->expect.count)
        check_expected(j);
}

void command_run(const options *o)
{
    job j = open_job(o, NULL);
    labels given = given_labels(o);
    if (o->each)
        run_each(&j, run_once, &given);
    else if (o->operands.count > 1 || o->jsonl || o->expect.count || !check_bundled_tests(&j))
        run_once(&j, &given);
    release(given.names);
    close_job(&j);
}
