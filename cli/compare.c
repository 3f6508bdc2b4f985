/* pteron compare: runs two files on the same inputs, and reports the error of each output. */
#include "commands.h"
#include "difference.h"
#include "job.h"
#include "tensor.h"

#include <string.h>

/* The options as they would be for one of the two models alone. */
static options options_for(const options *o, size_t model)
{
    options own = *o;
    own.operands.count--;
    own.operands.items = allocate(own.operands.count, sizeof *own.operands.items);
    memcpy(own.operands.items, o->operands.items + 1,
           own.operands.count * sizeof *own.operands.items);
    own.operands.items[0] = o->operands.items[model];
    return own;
}

static void check_counts(const char *what, size_t in_first, size_t in_second, const options *o)
{
    if (in_first != in_second)
        refuse("'%s' has %zu %s, and '%s' has %zu", o->operands.items[0], in_first, what,
               o->operands.items[1], in_second);
}

/* Both have made random values, which must be the same ones whatever their dtypes. */
static void share_inputs(const job *from, job *to)
{
    for (size_t i = 0; i < to->method->input_count; i++) {
        const pteron_tensor_info *source = from->method->inputs[i], *info = to->method->inputs[i];
        if (!are_alike(&from->inputs[i], &to->inputs[i]))
            refuse("%s in one model and %s in the other: give a picture or a sound, which is "
                   "fitted to each",
                   input_phrase(source).text, tensor_type(&to->inputs[i]).text);
        for (size_t k = 0, count = number_count(&to->inputs[i]); k < count; k++)
            set_real(&to->inputs[i], info, k, get_real(&from->inputs[i], source, k));
    }
}

void command_compare(const options *o)
{
    options own[] = {options_for(o, 0), options_for(o, 1)};
    job a = open_job(&own[0], NULL), b = open_job(&own[1], NULL);
    size_t count = a.method->output_count, wrong = 0;
    check_counts("inputs", a.method->input_count, b.method->input_count, o);
    check_counts("outputs", count, b.method->output_count, o);
    make_inputs(&a, true);
    make_inputs(&b, true);
    print_inputs(&a);
    if (o->operands.count == 2)
        share_inputs(&a, &b);
    else
        print_inputs(&b);
    run_job(&a);
    run_job(&b);
    for (size_t i = 0; i < count; i++)
        wrong += !print_difference((described){&a.outputs[i], a.method->outputs[i]},
                                   (described){&b.outputs[i], b.method->outputs[i]}, o);
    if (wrong)
        refuse("%zu of the %zu outputs of '%s' differ from those of '%s'", wrong, count,
               o->operands.items[0], o->operands.items[1]);
    close_job(&a);
    close_job(&b);
    release(own[0].operands.items);
    release(own[1].operands.items);
}
