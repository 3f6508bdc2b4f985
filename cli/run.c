/* pteron run: runs a method once, and shows its outputs. */
#include "bundled.h"
#include "commands.h"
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

static void print_outputs(const job *j, labels given)
{
    for (size_t i = 0; i < j->method->output_count; i++) {
        const pteron_tensor_info *info = j->method->outputs[i];
        labels chosen = given.count ? given : (labels){info->labels, info->label_count};
        print_summary(info, &j->outputs[i]);
        if (labels_suit(chosen, &j->outputs[i]))
            print_top_five(chosen, &j->outputs[i], info);
    }
}

static void run_once(job *j)
{
    labels given = given_labels(j->options);
    make_inputs(j, false);
    run_job(j);
    if (given.count)
        check_labels(j, given);
    write_outputs(j->options, j->outputs, j->method->output_count);
    print_inputs(j);
    print_outputs(j, given);
    release(given.names);
}

void command_run(const options *o)
{
    job j = open_job(o, NULL);
    if (o->operands.count > 1 || !check_bundled_tests(&j))
        run_once(&j);
    close_job(&j);
}
