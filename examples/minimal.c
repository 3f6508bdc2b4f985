/* Runs a model of one float32 input on zeros, and prints the first number of its output.
 *
 *     cc minimal.c $(pkg-config --cflags --libs pteron) -o minimal && ./minimal demo/shapes.pte */
#include <pteron.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    static float zeros[1 << 20];
    pteron_error err = {PTERON_BAD_ARGUMENT, "usage: minimal MODEL, with one small input"};
    pteron_model *model = NULL;
    pteron_session *session = NULL;
    const pteron_method_info *method;
    pteron_tensor input = {zeros, PTERON_FLOAT32}, output = {NULL};
    if (argc == 2 && pteron_model_load(argv[1], NULL, &model, &err) == PTERON_OK &&
        pteron_model_find_method(model, NULL, &method, &err) == PTERON_OK &&
        pteron_session_create(model, NULL, &session, &err) == PTERON_OK && method->input_count) {
        input.rank = method->inputs[0]->rank;
        memcpy(input.shape, method->inputs[0]->shape, sizeof input.shape);
        if (pteron_tensor_bytes(&input) <= sizeof zeros &&
            pteron_session_run(session, NULL, &input, 1, &output, 1, &err) == PTERON_OK)
            printf("%g\n", *(const float *)output.data);
    }
    pteron_session_free(session);
    pteron_model_free(model);
    return output.data ? 0 : fprintf(stderr, "minimal: %s\n", err.message) > 0;
}
