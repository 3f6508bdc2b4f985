#include "bundled.h"

#include "difference.h"
#include "tensor.h"

#include <string.h>

/* Returns how the two differ, or nothing. */
static phrase fault_of(const pteron_tensor *got, const pteron_tensor *want, const options *o)
{
    phrase how = {""};
    if (strcmp(tensor_type(got).text, tensor_type(want).text) == 0)
        return find_difference((described){got, &NOT_QUANTIZED}, (described){want, &NOT_QUANTIZED},
                               o)
            .fault;
    append(&how, "got %s, want %s", tensor_type(got).text, tensor_type(want).text);
    return how;
}

static bool passes(job *j, const pteron_test_info *test, size_t number)
{
    pteron_error err;
    pteron_tensor *outputs = allocate(test->output_count, sizeof *outputs);
    require(pteron_session_reset(j->session, NULL, &err), &err);
    require(pteron_session_run(j->session, test->method, test->inputs, test->input_count, outputs,
                               test->output_count, &err),
            &err);
    write_outputs(j->options, outputs, test->output_count);

    printf("test case %zu, of method ", number);
    print_text(stdout, test->method);
    bool is_right = true;
    for (size_t i = 0; i < test->output_count && is_right; i++) {
        phrase how = fault_of(&outputs[i], &test->outputs[i], j->options);
        is_right = !how.text[0];
        if (!is_right)
            printf(": output %zu differs: %s\n", i, how.text);
    }
    fputs(is_right ? ": passed\n" : "", stdout);
    release(outputs);
    return is_right;
}

bool check_bundled_tests(job *j)
{
    const char *only = j->options->method;
    size_t count = 0, failures = 0;
    const pteron_test_info *test;
    for (size_t i = 0; (test = pteron_model_test(j->model, i)); i++)
        if (!only || strcmp(only, test->method) == 0) {
            count++;
            failures += !passes(j, test, i);
        }
    if (failures)
        refuse("%zu of the %zu bundled test cases failed", failures, count);
    return count > 0;
}
