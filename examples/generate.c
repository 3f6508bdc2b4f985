/* Continues a list of token ids with an ExecuTorch language model, taking the likeliest each time.
 *
 *     cc examples/generate.c -Iinclude -Lbuild -lpteron -Wl,-rpath,build -o generate
 *     ./generate model.pte 8 1 4093 198     prints 8 more
 *
 * The model's forward takes tokens [1, n] and the position of the first, and keeps its KV cache as
 * state. One token at a time suits every export; where n may vary, a prompt is faster all at once.
 */
#include <inttypes.h>
#include <pteron.h>
#include <stdio.h>
#include <stdlib.h>

static pteron_status predict(pteron_session *session, int64_t token, int64_t position,
                             int64_t *next, pteron_error *err)
{
    pteron_tensor inputs[] = {{&token, PTERON_INT64, 2, {1, 1}}, {&position, PTERON_INT64, 1, {1}}};
    pteron_tensor logits;
    pteron_status status = pteron_session_run(session, NULL, inputs, 2, &logits, 1, err);
    if (status != PTERON_OK)
        return status;
    if (logits.dtype != PTERON_FLOAT32) {
        *err = (pteron_error){PTERON_UNSUPPORTED, "the logits are not float32"};
        return err->status;
    }
    const float *scores = logits.data;
    *next = 0;
    for (size_t i = 1; i < pteron_tensor_bytes(&logits) / sizeof *scores; i++)
        *next = scores[i] > scores[*next] ? (int64_t)i : *next;
    return PTERON_OK;
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fprintf(stderr, "usage: generate MODEL COUNT TOKEN...\n");
        return 2;
    }
    char **prompt = argv + 3;
    int64_t length = argc - 3, count = strtol(argv[2], NULL, 10), token = 0;
    pteron_error err;
    pteron_model *model;
    pteron_session *session = NULL;
    pteron_status status = pteron_model_load(argv[1], NULL, &model, &err);
    if (status == PTERON_OK)
        status = pteron_session_create(model, NULL, &session, &err);
    for (int64_t position = 0; status == PTERON_OK && position - length + 1 < count; position++) {
        if (position < length)
            token = strtol(prompt[position], NULL, 10);
        status = predict(session, token, position, &token, &err);
        if (status == PTERON_OK && position + 1 >= length)
            printf("%" PRId64 "\n", token);
    }
    if (status != PTERON_OK)
        fprintf(stderr, "generate: %s\n", err.message);
    pteron_session_free(session);
    pteron_model_free(model);
    return status != PTERON_OK;
}
