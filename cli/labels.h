/* The names of a classifier's classes, and its top five. */
#ifndef CLI_LABELS_H
#define CLI_LABELS_H

#include "file.h"
#include "pteron.h"

typedef struct labels {
    const char *const *names;
    size_t count;
} labels;

/* A name for each line of a UTF-8 file. `names` is one block, for release(). A refusal says that
 * each line should have `what`. */
labels read_lines(const file *f, const char *what);

static inline labels read_labels(const file *f)
{
    return read_lines(f, "a label");
}

/* Whether the tensor is a few rows with a score for each of the labels. ImageNet's lists and models
 * come with and without a first class for the background, and either suits either. */
bool labels_suit(labels l, const pteron_tensor *scores);

void print_top_five(labels l, const pteron_tensor *scores, const pteron_tensor_info *info);

/* A list of objects with "row", "class", "label" and "score". */
void print_top_five_as_json(labels l, const pteron_tensor *scores, const pteron_tensor_info *info);

#endif
