/* Supplies an operator that Pteron does not know, for the program of export_custom_op.py.
 *
 *     cc examples/custom_op.c -Iinclude -Lbuild -lpteron -lm -Wl,-rpath,build -o custom_op
 *     ./custom_op custom_op.pte */
#include <math.h>
#include <pteron.h>
#include <stdio.h>

/* cap * tanh(x / cap). The file decides what arrives, so it is checked like any other input. */
static pteron_status soft_cap(void *context, const pteron_tensor *inputs, size_t input_count,
                              pteron_tensor *outputs, size_t output_count, pteron_error *err)
{
    (void)context;
    if (input_count != 2 || output_count != 1 || inputs[0].dtype != PTERON_FLOAT32 ||
        inputs[1].dtype != PTERON_FLOAT64 || inputs[1].rank != 0 ||
        pteron_tensor_bytes(&outputs[0]) != pteron_tensor_bytes(&inputs[0])) {
        snprintf(err->message, sizeof err->message, "want a float32 tensor and a number");
        return PTERON_CUSTOM_ERROR;
    }
    const float *x = inputs[0].data;
    float *y = outputs[0].data, cap = (float)*(const double *)inputs[1].data;
    for (size_t i = 0; i < pteron_tensor_bytes(&inputs[0]) / sizeof *x; i++)
        y[i] = cap * tanhf(x[i] / cap);
    return PTERON_OK;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: custom_op MODEL\n");
        return 2;
    }
    pteron_custom_op op = {.name = "my_ops::soft_cap", .function = soft_cap};
    pteron_model_options options = {
        .size = sizeof options, .custom_ops = &op, .custom_op_count = 1};
    float values[] = {-10, 0, 1, 10};
    pteron_tensor input = {values, PTERON_FLOAT32, 1, {4}}, output;

    pteron_error err;
    pteron_model *model;
    pteron_session *session = NULL;
    int failed = pteron_model_load(argv[1], &options, &model, &err) ||
                 pteron_session_create(model, NULL, &session, &err) ||
                 pteron_session_run(session, NULL, &input, 1, &output, 1, &err);
    if (failed)
        fprintf(stderr, "custom_op: %s\n", err.message);
    else
        for (size_t i = 0; i < pteron_tensor_bytes(&output) / sizeof(float); i++)
            printf("%s%.4f", i ? " " : "", ((const float *)output.data)[i]);
    putchar('\n');
    pteron_session_free(session);
    pteron_model_free(model);
    return failed;
}
