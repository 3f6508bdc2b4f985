/* Prints the best class of a picture, for a model that takes ImageNet's float32[1, 3, H, W].
 *
 *     cc examples/classify.c -Iinclude -Lbuild -lpteron -lstb -Wl,-rpath,build -o classify
 *     ./classify demo/shapes.pte demo/star.png */
#include <pteron.h>
#include <stb/stb_image.h>
#include <stdio.h>
#include <stdlib.h>

static const float MEAN[] = {0.485F, 0.456F, 0.406F}, STD[] = {0.229F, 0.224F, 0.225F};

/* Fills `input` from the picture's nearest pixels. Returns 0 if the file is no picture. */
static int read_picture(const char *path, const pteron_tensor *input)
{
    int width, height, channels;
    unsigned char *pixels = stbi_load(path, &width, &height, &channels, 3);
    if (!pixels)
        return 0;
    float *next = input->data;
    for (int c = 0; c < 3; c++)
        for (int64_t y = 0; y < input->shape[2]; y++)
            for (int64_t x = 0; x < input->shape[3]; x++) {
                int64_t at = y * height / input->shape[2] * width + x * width / input->shape[3];
                *next++ = ((float)pixels[at * 3 + c] / 255 - MEAN[c]) / STD[c];
            }
    stbi_image_free(pixels);
    return 1;
}

static void print_best(const pteron_tensor *output)
{
    const float *scores = output->data;
    size_t best = 0;
    for (size_t i = 1; i < pteron_tensor_bytes(output) / sizeof *scores; i++)
        best = scores[i] > scores[best] ? i : best;
    printf("class %zu, score %.3f\n", best, scores[best]);
}

/* Returns NULL, or else what went wrong. */
static const char *classify(pteron_session *session, const pteron_method_info *method,
                            const char *path, pteron_error *err)
{
    if (method->input_count != 1 || method->inputs[0]->rank != 4 || method->output_count != 1 ||
        method->outputs[0]->dtype != PTERON_FLOAT32)
        return "the model is not a classifier of pictures";
    const int64_t *shape = method->inputs[0]->shape;
    pteron_tensor input = {NULL, PTERON_FLOAT32, 4, {1, 3, shape[2], shape[3]}}, output;
    input.data = malloc(pteron_tensor_bytes(&input));

    const char *failure = NULL;
    if (!input.data || !read_picture(path, &input))
        failure = "the picture could not be read";
    else if (pteron_session_run(session, NULL, &input, 1, &output, 1, err) != PTERON_OK)
        failure = err->message;
    else
        print_best(&output); /* Its data belongs to the session. */
    free(input.data);
    return failure;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: classify MODEL PICTURE\n");
        return 2;
    }
    pteron_error err;
    pteron_model *model;
    pteron_session *session = NULL;
    const pteron_method_info *method;
    const char *failure = err.message;
    if (pteron_model_load(argv[1], NULL, &model, &err) == PTERON_OK &&
        pteron_model_find_method(model, NULL, &method, &err) == PTERON_OK &&
        pteron_session_create(model, NULL, &session, &err) == PTERON_OK)
        failure = classify(session, method, argv[2], &err);
    if (failure)
        fprintf(stderr, "classify: %s\n", failure);
    pteron_session_free(session);
    pteron_model_free(model);
    return failure != NULL;
}
