/* Reading .wav files of integer or floating-point samples. */
#ifndef CLI_SOUND_H
#define CLI_SOUND_H

#include "file.h"

typedef struct sound {
    const file *source;
    size_t data_at;
    size_t frame_count; /* A frame is one sample of each channel. */
    uint32_t sample_rate, channels, sample_bytes;
    bool is_float;
} sound;

bool is_sound(const file *f);

/* The result borrows the file. */
sound read_sound(const file *f);

/* The mean of a frame's channels, where full scale is from -1 to 1. */
double mono_sample(const sound *s, size_t frame);

#endif
