/* One input of a run, and how it was made. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include "file.h"
#include "options.h"
#include "report.h"

typedef struct input {
    pteron_tensor tensor; /* Its data is for release(). */
    phrase origin;        /* For the user: where it came from, and what was done to it. */
} input;

/* Makes one of a method's inputs. The contents tell an array from a picture or a sound. `format` is
 * the model's. */
input input_from_file(const file *f, const pteron_method_info *method, size_t index,
                      const char *format, const options *o);

input input_of_zeros(const pteron_tensor_info *info);
input input_of_noise(const pteron_tensor_info *info, uint64_t seed);

/* Crops, resizes and normalises a picture to suit the input. */
input input_from_picture(const file *f, const pteron_tensor_info *info, const char *format,
                         const options *o);

/* Fits a .wav file to an input that takes samples, and refuses any other. */
input input_from_sound(const file *f, const pteron_tensor_info *info);

/* Takes the array that is meant for one of them from an .npz file, which may hold the others too.
 */
input array_from_archive(const file *f, signature side, size_t index, bool holds_others);

static inline bool is_dynamic(const pteron_tensor_info *info, int axis)
{
    return info->dynamic_axes >> axis & 1;
}

#endif
