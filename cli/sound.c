#include "sound.h"

#include "report.h"

#include <math.h>
#include <string.h>

enum { RIFF_HEADER_BYTES = 12, CHUNK_HEADER_BYTES = 8, LEAST_FORMAT_BYTES = 16 };
enum { ENCODING_AT = 0, CHANNELS_AT = 2, RATE_AT = 4, BITS_AT = 14, SUBFORMAT_AT = 24 };
enum { ENCODING_INTEGER = 1, ENCODING_FLOAT = 3, ENCODING_EXTENSIBLE = 0xfffe };

bool is_sound(const file *f)
{
    return file_has(f, 0, "RIFF") && file_has(f, 8, "WAVE");
}

/* Returns where the chunk's contents start. A program that wrote to a pipe could not go back to
 * fill in the size, and left one that is close to the largest. */
static size_t find_chunk(const file *f, const char *name, size_t *size)
{
    for (size_t at = RIFF_HEADER_BYTES; at + CHUNK_HEADER_BYTES <= f->size;) {
        size_t start = at + CHUNK_HEADER_BYTES, rest = f->size - start;
        *size = file_number(f, at + 4, 4, false);
        if (*size > rest && *size < 0x7fff0000)
            refuse("'%s' is cut short: a chunk has %zu of its %zu bytes", f->path, rest, *size);
        *size = *size < rest ? *size : rest;
        if (file_has(f, at, name))
            return start;
        at = start + *size + *size % 2;
    }
    refuse("'%s' is damaged or cut short: it has no '%s' chunk", f->path, name);
}

sound read_sound(const file *f)
{
    size_t size, format = find_chunk(f, "fmt ", &size);
    uint32_t encoding = file_number(f, format + ENCODING_AT, 2, false);
    uint32_t bits = file_number(f, format + BITS_AT, 2, false);
    if (encoding == ENCODING_EXTENSIBLE)
        encoding = file_number(f, format + SUBFORMAT_AT, 2, false);
    sound s = {
        .source = f,
        .sample_rate = file_number(f, format + RATE_AT, 4, false),
        .channels = file_number(f, format + CHANNELS_AT, 2, false),
        .sample_bytes = (bits + 7) / 8,
        .is_float = encoding == ENCODING_FLOAT,
    };
    if (size < LEAST_FORMAT_BYTES || !s.channels || !s.sample_rate)
        refuse("'%s' is damaged: it gives no channel count or no sample rate", f->path);
    if (s.is_float ? bits != 32 && bits != 64
                   : encoding != ENCODING_INTEGER || bits < 8 || bits > 32)
        refuse("'%s' has encoding %" PRIu32 " with %" PRIu32 " bits, want PCM of 8 to 32 bits or "
               "floating point",
               f->path, encoding, bits);
    s.data_at = find_chunk(f, "data", &size);
    s.frame_count = size / s.channels / s.sample_bytes;
    return s;
}

static double sample_at(const sound *s, size_t at)
{
    int width = (int)s->sample_bytes;
    uint32_t low = file_number(s->source, at, width < 4 ? width : 4, false);
    if (!s->is_float) {
        double unit = ldexp(low, 1 - 8 * width); /* From 0 up to 2. Only 8 bits are unsigned. */
        return width == 1 ? unit - 1 : unit - 2 * (unit >= 1);
    }
    if (width == 4)
        return *(float *)memcpy(&(float){0}, &low, sizeof low);
    uint64_t bits = (uint64_t)file_number(s->source, at + 4, 4, false) << 32 | low;
    return *(double *)memcpy(&(double){0}, &bits, sizeof bits);
}

double mono_sample(const sound *s, size_t frame)
{
    double sum = 0;
    for (size_t channel = 0; channel < s->channels; channel++)
        sum += sample_at(s, s->data_at + (frame * s->channels + channel) * s->sample_bytes);
    return sum / s->channels;
}
