#include "expect.h"

#include "difference.h"
#include "foreign.h"
#include "npy.h"
#include "npz.h"

static pteron_tensor read_expected(const file *f, const job *j, size_t index)
{
    size_t given = j->options->expect.count, count = j->method->output_count;
    if (is_npz(f))
        return array_from_archive(f, outputs_of(j->method), index, given < count).tensor;
    if (!is_npy(f))
        refuse("'%s' is %s, want a .npy or .npz file", f->path, what_it_is(f));
    if (given < count)
        refuse("'%s' is one array, and method '%s' has %zu outputs: repeat --expect, or give an "
               ".npz file",
               f->path, j->method->name, count);
    return read_npy(f);
}

void check_expected(const job *j)
{
    const word_list *paths = &j->options->expect;
    size_t count = j->method->output_count, wrong = 0;
    if (paths->count != count && (paths->count != 1 || !count))
        refuse("got --expect %zu times, and method '%s' has %zu outputs", paths->count,
               j->method->name, count);
    file f = {0};
    for (size_t i = 0; i < count; i++) {
        if (i < paths->count) {
            release(f.bytes);
            f = read_file(paths->items[i]);
        }
        described got = {&j->outputs[i], j->method->outputs[i]};
        pteron_tensor want = read_expected(&f, j, i);
        const pteron_tensor_info *info =
            want.dtype == got.tensor->dtype ? got.info : &NOT_QUANTIZED;
        wrong += !print_difference(got, (described){&want, info}, j->options);
        release(want.data);
    }
    release(f.bytes);
    if (wrong)
        refuse("%zu of the %zu outputs differ from what was expected", wrong, count);
}
