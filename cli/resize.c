#include "resize.h"

#include "report.h"

#include <math.h>

/* The source pixels along one axis that make one pixel of the result. Their weights form a
 * triangle, which widens as the picture shrinks so that every source pixel counts. */
typedef struct taps {
    int first, end;
    double centre, radius, total;
} taps;

static double weight(const taps *t, int source)
{
    return fmax(0, 1 - fabs(source + 0.5 - t->centre) / t->radius) / t->total;
}

static taps find_taps(double start, double step, size_t index, int extent)
{
    taps t = {.centre = start + ((double)index + 0.5) * step, .radius = fmax(step, 1), .total = 1};
    t.first = (int)fmax(t.centre - t.radius + 0.5, 0);
    t.end = (int)fmin(t.centre + t.radius + 0.5, extent);
    double total = 0;
    for (int source = t.first; source < t.end; source++)
        total += weight(&t, source);
    t.total = total;
    return t;
}

region centre_region(const picture *p, size_t width, size_t height)
{
    double step = fmin(p->width / (double)width, p->height / (double)height);
    region r = {.width = step * (double)width, .height = step * (double)height};
    r.left = (p->width - r.width) / 2;
    r.top = (p->height - r.height) / 2;
    return r;
}

/* Fills `row`, which is as wide as the picture. */
static void blend_rows(const picture *p, const taps *rows, float *row)
{
    size_t length = (size_t)p->width * (size_t)p->channels;
    for (size_t i = 0; i < length; i++)
        row[i] = 0;
    for (int y = rows->first; y < rows->end; y++) {
        const uint8_t *source = p->pixels + (size_t)y * length;
        float share = (float)weight(rows, y);
        for (size_t i = 0; i < length; i++)
            row[i] += share * (float)source[i];
    }
}

static void blend_columns(const float *row, int channels, const taps *columns, float *pixel)
{
    for (int x = columns->first; x < columns->end; x++) {
        float share = (float)weight(columns, x);
        for (int c = 0; c < channels; c++)
            pixel[c] += share * row[x * channels + c];
    }
}

float *resize(const picture *p, region r, size_t width, size_t height)
{
    size_t channels = (size_t)p->channels;
    float *result = allocate(width * height, channels * sizeof *result);
    float *row = allocate((size_t)p->width, channels * sizeof *row);
    taps *columns = allocate(width, sizeof *columns);
    for (size_t x = 0; x < width; x++)
        columns[x] = find_taps(r.left, r.width / (double)width, x, p->width);
    for (size_t y = 0; y < height; y++) {
        taps rows = find_taps(r.top, r.height / (double)height, y, p->height);
        blend_rows(p, &rows, row);
        for (size_t x = 0; x < width; x++)
            blend_columns(row, p->channels, &columns[x], result + (y * width + x) * channels);
    }
    release(columns);
    release(row);
    return result;
}
