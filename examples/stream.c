/* Streams a 16-bit mono .wav through stateful models, a frame at a time, and prints each result.
 *
 *     cc examples/stream.c -Iinclude -Lbuild -lpteron -Wl,-rpath,build -o stream
 *     ./stream speech.wav 160 front_end.tflite wake_word.tflite
 *
 * The first model takes a frame of int16 or float32 samples, which moves on by the given hop. Each
 * later one runs whenever the results of the one before have filled its input. A session keeps its
 * model's state from one run to the next, so there is nothing else to carry. */
#include <pteron.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_STAGES = 4 };

typedef struct stage {
    pteron_model *model;
    pteron_session *session;
    const pteron_method_info *method;
    pteron_tensor input;
    size_t size, filled, hop; /* In bytes of the input. */
} stage;

/* Each function that can fail returns NULL, or else what went wrong. */
static const char *open_stage(stage *s, const char *path, pteron_error *err)
{
    if (pteron_model_load(path, NULL, &s->model, err) != PTERON_OK ||
        pteron_model_find_method(s->model, NULL, &s->method, err) != PTERON_OK ||
        pteron_session_create(s->model, NULL, &s->session, err) != PTERON_OK)
        return err->message;
    if (s->method->input_count != 1 || s->method->output_count != 1)
        return "each model must have one input and one output";
    const pteron_tensor_info *info = s->method->inputs[0];
    s->input = (pteron_tensor){NULL, info->dtype, info->rank};
    memcpy(s->input.shape, info->shape, sizeof info->shape);
    s->size = s->hop = pteron_tensor_bytes(&s->input);
    s->input.data = s->size ? malloc(s->size) : NULL;
    return s->input.data ? NULL : "a model's input is empty or too large";
}

static double stored_value(const pteron_tensor *t, size_t i)
{
    switch (t->dtype) {
    case PTERON_INT8: return ((int8_t *)t->data)[i];
    case PTERON_UINT8: return ((uint8_t *)t->data)[i];
    case PTERON_INT16: return ((int16_t *)t->data)[i];
    default: return ((float *)t->data)[i];
    }
}

static const char *print_result(const pteron_tensor *t, const pteron_tensor_info *info, double time)
{
    if (t->dtype != PTERON_FLOAT32 && (t->dtype < PTERON_INT8 || t->dtype > PTERON_INT16))
        return "the last model must give float32, int16, int8 or uint8";
    printf("%.3f", time);
    for (size_t i = 0; i < 8 * pteron_tensor_bytes(t) / (size_t)pteron_dtype_bits(t->dtype); i++) {
        double value = stored_value(t, i);
        printf(" %g", info->scale != 0 ? info->scale * (value - info->zero_point) : value);
    }
    printf("\n");
    return NULL;
}

/* Adds `piece` to the first stage's input, and runs each stage whose input is then full. */
static const char *push(stage *s, const stage *end, pteron_tensor piece, double time,
                        pteron_error *err)
{
    for (; s < end; s++) {
        size_t size = pteron_tensor_bytes(&piece);
        if (piece.dtype != s->input.dtype || !size || size > s->size - s->filled)
            return "a model's input is not a whole number of the samples or results before it";
        char *input = s->input.data;
        memcpy(input + s->filled, piece.data, size);
        s->filled += size;
        if (s->filled < s->size)
            return NULL;
        if (pteron_session_run(s->session, NULL, &s->input, 1, &piece, 1, err) != PTERON_OK)
            return err->message;
        s->filled -= s->hop;
        memmove(input, input + s->hop, s->filled);
    }
    return print_result(&piece, end[-1].method->outputs[0], time);
}

/* Reads up to the samples and returns their count, which is 0 for any other kind of file. */
static uint32_t find_samples(FILE *wav, uint32_t *rate)
{
    struct {
        uint16_t encoding, channels;
        uint32_t rate, byte_rate;
        uint16_t frame_size, bits;
    } format = {0};
    struct {
        char name[4];
        uint32_t size;
    } chunk;
    char riff[12];
    if (!fread(riff, sizeof riff, 1, wav) || memcmp(riff + 8, "WAVE", 4) != 0)
        return 0;
    while (fread(&chunk, sizeof chunk, 1, wav)) {
        long rest = (long)chunk.size + chunk.size % 2;
        *rate = format.rate;
        if (memcmp(chunk.name, "data", 4) == 0)
            return format.channels == 1 && format.bits == 16 && *rate ? chunk.size / 2 : 0;
        if (memcmp(chunk.name, "fmt ", 4) == 0 && chunk.size >= sizeof format)
            rest -= (long)fread(&format, 1, sizeof format, wav);
        fseek(wav, rest, SEEK_CUR);
    }
    return 0;
}

static const char *stream(FILE *wav, size_t hop, stage *first, const stage *end, pteron_error *err)
{
    uint32_t rate = 0, count = wav ? find_samples(wav, &rate) : 0;
    uint32_t wanted_rate = first->method->inputs[0]->sample_rate;
    if (!count)
        return "the sound is not a .wav file of 16-bit mono samples";
    if (wanted_rate && wanted_rate != rate)
        return "the sound's sample rate is not the model's";
    int16_t sample;
    float real;
    pteron_tensor piece = first->input.dtype == PTERON_FLOAT32
                              ? (pteron_tensor){&real, PTERON_FLOAT32}
                              : (pteron_tensor){&sample, PTERON_INT16};
    if (hop < 1 || hop > first->size / pteron_tensor_bytes(&piece))
        return "the hop must be from 1 to the length of a frame";
    first->hop = hop * pteron_tensor_bytes(&piece);

    const char *failure = NULL;
    for (uint32_t i = 1; i <= count && !failure && fread(&sample, sizeof sample, 1, wav); i++) {
        real = (float)sample / 32768;
        failure = push(first, end, piece, (double)i / rate, err);
    }
    return failure;
}

int main(int argc, char **argv)
{
    int count = argc - 3;
    if (count < 1 || count > MAX_STAGES) {
        fprintf(stderr, "usage: stream SOUND.wav HOP MODEL [MODEL]...\n");
        return 2;
    }
    pteron_error err;
    stage stages[MAX_STAGES] = {0};
    const char *failure = NULL;
    for (int i = 0; i < count && !failure; i++)
        failure = open_stage(&stages[i], argv[3 + i], &err);
    FILE *wav = fopen(argv[1], "rb");
    if (!failure)
        failure = stream(wav, strtoul(argv[2], NULL, 10), stages, stages + count, &err);
    if (failure)
        fprintf(stderr, "stream: %s\n", failure);

    if (wav)
        fclose(wav);
    for (int i = 0; i < count; i++) {
        free(stages[i].input.data);
        pteron_session_free(stages[i].session);
        pteron_model_free(stages[i].model);
    }
    return failure != NULL;
}
