#include "bundled.h"

#include "tensor.h"

#include <math.h>
#include <string.h>

static const double FULL_TOLERANCE = 1e-3, HALF_TOLERANCE = 3e-2;

/* An error is measured against the tensor's usual size too, since a sum that nearly cancels keeps
 * the rounding of its terms. */
static double usual_size(const pteron_tensor *t)
{
    double sum = 0;
    size_t finite = 0;
    for (size_t i = 0, count = number_count(t); i < count; i++)
        if (isfinite(get_number(t, i))) {
            sum += fabs(get_number(t, i));
            finite++;
        }
    return finite ? sum / (double)finite : 0;
}

static bool is_close(double got, double want, double tolerance, double usual)
{
    if (!isfinite(want))
        return got == want || (isnan(got) && isnan(want));
    return fabs(got - want) <= tolerance * (fabs(want) + usual + 0.01);
}

static bool is_same_integer(const pteron_tensor *got, const pteron_tensor *want, size_t index)
{
    size_t width = (size_t)pteron_dtype_bits(want->dtype) / 8, at = index * width;
    return memcmp((const char *)got->data + at, (const char *)want->data + at, width) == 0;
}

/* Returns how the two differ, or nothing. */
static phrase difference(const pteron_tensor *got, const pteron_tensor *want, bool is_half)
{
    phrase how = {""};
    if (strcmp(tensor_type(got).text, tensor_type(want).text) != 0) {
        append(&how, "got %s, want %s", tensor_type(got).text, tensor_type(want).text);
        return how;
    }
    is_half |= pteron_dtype_bits(want->dtype) == 16;
    double usual = usual_size(want), tolerance = is_half ? HALF_TOLERANCE : FULL_TOLERANCE;
    for (size_t i = 0, count = number_count(want); i < count && !how.text[0]; i++) {
        double a = get_number(got, i), b = get_number(want, i);
        if (is_float(want->dtype) ? !is_close(a, b, tolerance, usual)
                                  : !is_same_integer(got, want, i))
            append(&how, "element %zu is %.9g, want %.9g", i, a, b);
    }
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
    bool is_right = true, is_half = j->options->precision == PTERON_PRECISION_F16;
    for (size_t i = 0; i < test->output_count && is_right; i++) {
        phrase how = difference(&outputs[i], &test->outputs[i], is_half);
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
