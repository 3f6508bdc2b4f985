#include "format/tflite/metadata.h"

#include "format/wire/zip.h"

#include <math.h>

enum { ENTRY_NAME, ENTRY_BUFFER };
enum { METADATA_SUBGRAPHS = 3 };
enum { DESCRIBED_INPUTS = 2, DESCRIBED_OUTPUTS = 3 };
enum { DESCRIPTION_CONTENT = 3, DESCRIPTION_PROCESS_UNITS = 4, DESCRIPTION_FILES = 6 };
enum { UNION_KIND, UNION_TABLE }; /* Of a content and of a process unit. */
enum { CONTENT_IS_AUDIO = 4, AUDIO_SAMPLE_RATE = 0 };
enum { UNIT_IS_NORMALIZATION = 1, NORMALIZATION_MEAN = 0, NORMALIZATION_STD = 1 };
enum { FILE_NAME = 0, FILE_KIND = 2, FILE_IS_AXIS_LABELS = 2 };

/* Far above what files have. They bound the work that a crafted one can ask for. */
enum { MAX_DESCRIBED = 64, MAX_CHANNELS = 1024 };

/* The first table of a list whose byte at `field` is `kind`. */
static pt_fb_table first_of_kind(pt_fb_vector tables, int field, uint8_t kind)
{
    for (size_t i = 0; i < tables.count; i++)
        if (pt_fb_u8(pt_fb_child_at(tables, i), field) == kind)
            return pt_fb_child_at(tables, i);
    return (pt_fb_table){0};
}

static bool read_normalization(pt_arena *arena, pt_fb_table description, pteron_tensor_info *info)
{
    pt_fb_table unit = first_of_kind(pt_fb_tables(description, DESCRIPTION_PROCESS_UNITS),
                                     UNION_KIND, UNIT_IS_NORMALIZATION);
    pt_fb_vector means = pt_fb_list(pt_fb_child(unit, UNION_TABLE), NORMALIZATION_MEAN, 4);
    pt_fb_vector stds = pt_fb_list(pt_fb_child(unit, UNION_TABLE), NORMALIZATION_STD, 4);
    if (!means.count || means.count != stds.count || means.count > MAX_CHANNELS)
        return true;
    for (size_t c = 0; c < means.count; c++)
        if (!isfinite(pt_fb_real_at(means, c) / pt_fb_real_at(stds, c)))
            return true;

    /* A single pair stands for every channel, and pictures are channels-last. */
    int64_t last = info->rank ? info->shape[info->rank - 1] : 1;
    size_t channels = means.count == 1 && last >= 1 && last <= 4 ? (size_t)last : means.count;
    float *values = PT_NEW(arena, float, 2 * channels);
    if (!values)
        return false;
    for (size_t c = 0; c < channels; c++) {
        values[c] = (float)pt_fb_real_at(means, c % means.count);
        values[channels + c] = (float)pt_fb_real_at(stds, c % stds.count);
    }
    info->channels = (uint32_t)channels;
    info->mean = values;
    info->std = values + channels;
    return true;
}

static uint32_t sample_rate(pt_fb_table description)
{
    pt_fb_table content = pt_fb_child(description, DESCRIPTION_CONTENT);
    if (pt_fb_u8(content, UNION_KIND) != CONTENT_IS_AUDIO)
        return 0;
    return pt_fb_u32(pt_fb_child(content, UNION_TABLE), AUDIO_SAMPLE_RATE);
}

/* A label file has one on each line. Further ones hold translations, and are passed over. */
static bool read_labels(pt_model_file *file, pt_fb_table description, pteron_tensor_info *info)
{
    pt_fb_table named =
        first_of_kind(pt_fb_tables(description, DESCRIPTION_FILES), FILE_KIND, FILE_IS_AXIS_LABELS);
    if (!named.at)
        return true;
    pt_arena *arena = &file->arena;
    pt_zip zip = pt_zip_open(file->span, file->opening);
    pt_bytes text = pt_zip_find(&zip, pt_fb_string(named, FILE_NAME));
    if (!text.size)
        return true;
    char *line = pt_arena_string(arena, text);
    if (!line)
        return false;
    PT_LIST(const char *) labels = {0};
    while (*line) {
        char *end = line + strcspn(line, "\n");
        char *next = *end ? end + 1 : end;
        if (end > line && end[-1] == '\r')
            end--;
        *end = '\0';
        if (!PT_PUSH(arena, &labels, line))
            return false;
        line = next;
    }
    info->labels = labels.at;
    info->label_count = labels.count;
    return true;
}

static pt_bytes find_metadata(pt_fb_table model, const char *name)
{
    pt_fb_vector entries = pt_fb_tables(model, MODEL_METADATA);
    for (size_t i = 0; i < entries.count; i++) {
        pt_fb_table entry = pt_fb_child_at(entries, i);
        if (pt_bytes_equal(pt_fb_string(entry, ENTRY_NAME), name))
            return pt_tfl_buffer(model, pt_fb_u32(entry, ENTRY_BUFFER));
    }
    return (pt_bytes){0};
}

/* The types that it may be run in, then "acc" and the type of sums, as in "fp16bf16accfp32". */
bool pt_tfl_allows_halves(pt_fb_table model)
{
    pt_bytes types = find_metadata(model, "reduced_precision_support");
    return pt_bytes_match(types, 0, "fp16") || pt_bytes_match(types, 0, "bf16fp16");
}

bool pt_tfl_read_metadata(pt_model_file *file, pteron_tensor_info *infos, size_t input_count,
                          size_t output_count)
{
    pt_fb whole = {file->span, file->opening};
    pt_fb fb = {.span.bytes = find_metadata(pt_fb_root(&whole), "TFLITE_METADATA")};
    if (!pt_bytes_match(fb.span.bytes, 4, "M001"))
        return true;
    pt_fb_table subgraph = pt_fb_child_at(pt_fb_tables(pt_fb_root(&fb), METADATA_SUBGRAPHS), 0);

    pt_fb_vector inputs = pt_fb_tables(subgraph, DESCRIBED_INPUTS);
    for (size_t i = 0; i < input_count && i < MAX_DESCRIBED; i++) {
        infos[i].sample_rate = sample_rate(pt_fb_child_at(inputs, i));
        if (!read_normalization(&file->arena, pt_fb_child_at(inputs, i), &infos[i]))
            return false;
    }

    pt_fb_vector outputs = pt_fb_tables(subgraph, DESCRIBED_OUTPUTS);
    for (size_t i = 0; i < output_count && i < MAX_DESCRIBED; i++)
        if (!read_labels(file, pt_fb_child_at(outputs, i), &infos[input_count + i]))
            return false;
    return true;
}
