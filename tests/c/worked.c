/* Reading the tensors of worked examples, and comparing a run with them. */
#include "worked.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ELEMENTS = 256 };

typedef struct written {
    pteron_dtype dtype;
    int rank;
    int64_t shape[PT_MAX_RANK];
    bool varies[PT_MAX_RANK];
    int64_t count;
    double elements[MAX_ELEMENTS];
} written;

typedef struct expectations {
    const char *outputs[PT_COUNT(((test_run *)NULL)->outputs)];
    size_t count;
    const char *failure;
    bool has_refusals;
} expectations;

typedef struct example_run {
    test_build build;
    expectations *expected;
} example_run;

static const char *read_type(const char *text, written *w)
{
    size_t length = strcspn(text, "[");
    for (pteron_dtype dtype = PTERON_BOOL; dtype <= PTERON_UINT2; dtype++) {
        const char *name = pteron_dtype_name(dtype);
        if (strlen(name) == length && strncmp(name, text, length) == 0)
            w->dtype = dtype;
    }
    assert_int_not_equal(w->dtype, PTERON_NO_DTYPE);
    w->count = 1;
    for (text += length + 1; *text != ']'; w->rank++) {
        char *end;
        w->shape[w->rank] = strtoll(text, &end, 10);
        w->varies[w->rank] = *end == '?';
        w->count *= w->shape[w->rank];
        text = end + strspn(end, "?, ");
    }
    assert_in_range(w->count, 0, MAX_ELEMENTS);
    return text + 1;
}

static written read_tensor(const char *text)
{
    written w = {0};
    text = read_type(text, &w);
    for (int64_t i = 0; i < w.count; i++) {
        char *end;
        w.elements[i] = strtod(text, &end);
        assert_ptr_not_equal(end, text);
        text = end;
    }
    assert_string_equal(text, "");
    return w;
}

static pt_bytes encode(test_builder *t, const written *w)
{
    size_t size = MAX_ELEMENTS * sizeof(double);
    uint8_t *bytes = PT_KEEP(t->g, uint8_t, size);
    pt_tensor tensor = pt_tensor_dense(bytes, w->dtype, w->rank, w->shape);
    int bits = pteron_dtype_bits(w->dtype);
    for (int64_t i = 0; i < w->count; i++) {
        pt_number number = {.f = w->elements[i]};
        number = pt_fn_evaluate(PT_FN_CAST, PTERON_FLOAT64, pt_compute_dtype(w->dtype), &number);
        if (pt_is_packed(w->dtype))
            bytes[i * bits / 8] |= (uint8_t)((number.i & ((1 << bits) - 1)) << (i * bits % 8));
        else
            pt_tensor_store(&tensor, i, number);
    }
    return (pt_bytes){bytes, size};
}

/* The elements come in a static shape, so a varying extent is taken from an input of its own. */
static pt_value *vary_extents(test_builder *t, pt_value *x, const written *w)
{
    for (int axis = 0; axis < w->rank; axis++) {
        if (!w->varies[axis])
            continue;
        pt_shape line = {1, {test_extent(t, 1, w->shape[axis], w->shape[axis])}};
        pt_int extent = pt_dim(t->g, test_input(t, PTERON_BOOL, &line, 0, 0), 0);
        assert_false(pt_is_static(extent));
        x = pt_slice(t->g, x, axis, pt_int_of(t->g, 0), extent, 1);
    }
    return x;
}

static const pt_shape *shape_of(test_builder *t, const written *w)
{
    return test_shape(t, (size_t)w->rank, w->shape);
}

pt_value *worked_input(test_builder *t, const char *tensor)
{
    written w = read_tensor(tensor);
    return vary_extents(t, test_input_of(t, w.dtype, shape_of(t, &w), encode(t, &w).data), &w);
}

pt_value *worked_constant(test_builder *t, const char *tensor)
{
    written w = read_tensor(tensor);
    return pt_constant_kept(t->g, w.dtype, shape_of(t, &w), encode(t, &w));
}

pt_value *worked_blank(test_builder *t, const char *type)
{
    written w = {0};
    assert_string_equal(read_type(type, &w), "");
    return test_input(t, w.dtype, shape_of(t, &w), 0, 0);
}

static expectations *expected_by(const test_builder *t)
{
    return ((const example_run *)t->context)->expected;
}

void worked_expect(test_builder *t, pt_value *result, const char *tensor)
{
    expectations *expected = expected_by(t);
    assert_in_range(expected->count, 0, PT_COUNT(expected->outputs) - 1);
    expected->outputs[expected->count++] = tensor;
    pt_output(t->g, result);
}

static void assert_holds(const char *sentence, const char *words)
{
    if (!strstr(sentence, words))
        fail_msg("\"%s\" lacks \"%s\"", sentence, words);
}

void worked_refused(test_builder *t, const pt_value *result, const char *words)
{
    assert_holds(t->g->error.message, words);
    assert_int_equal(t->g->error.status, PTERON_BAD_MODEL);
    assert_non_null(result);
    t->g->error = (pteron_error){0};
    expected_by(t)->has_refusals = true;
}

void worked_run_fails(test_builder *t, pt_value *result, const char *words)
{
    expected_by(t)->failure = words;
    pt_output(t->g, result);
}

static void build_example(test_builder *t)
{
    const example_run *run = t->context;
    *run->expected = (expectations){0};
    run->build(t);
}

static bool matches(pteron_dtype dtype, double found, double wanted)
{
    if (found == wanted || (isnan(found) && isnan(wanted)))
        return true;
    return pt_is_float(dtype) && isfinite(wanted) &&
           fabs(found - wanted) <= 1e-6 * (1 + fabs(wanted));
}

static void check_output(const test_run *run, size_t output, const char *tensor)
{
    written wanted = read_tensor(tensor);
    const pteron_tensor *found = &run->outputs[output];
    pt_text type = pt_type_text(found->dtype, found->rank, found->shape);
    if (strcmp(type.text, pt_type_text(wanted.dtype, wanted.rank, wanted.shape).text) != 0)
        fail_msg("output %zu is %s, wanted %s", output, type.text, tensor);
    for (int64_t i = 0; i < wanted.count; i++) {
        double element = test_element(run, output, i);
        if (!matches(wanted.dtype, element, wanted.elements[i]))
            fail_msg("element %" PRId64 " of output %zu is %.9g, wanted %s", i, output, element,
                     tensor);
    }
}

void worked_check(void **state)
{
    const worked_example *example = *state;
    expectations expected = {0};
    pteron_device *device = test_device("reference", 1);
    test_run *run =
        test_prepare(device, build_example, &(example_run){example->build, &expected}, 1);
    assert_string_equal(run->error.message, "");
    assert_true(expected.count || expected.failure || expected.has_refusals);

    pteron_status status = test_execute(run);
    assert_holds(run->error.message, expected.failure ? expected.failure : "");
    if (status != (expected.failure ? PTERON_BAD_INPUT : PTERON_OK))
        fail_msg("the run gave status %d: %s", status, run->error.message);
    for (size_t output = 0; output < expected.count; output++)
        check_output(run, output, expected.outputs[output]);
    test_run_free(run);
    pteron_device_free(device);
}
