/* Multiplies and adds in registers, as fast as one core can. machine.py builds and times it. */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

/* Enough independent chains to hide the latency of a multiply-add, and few enough for registers. */
#if defined(__aarch64__)
#define CHAINS 24
#else
#define CHAINS 12
#endif

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

/* Returns the operations done. `sink` is read and written so that the compiler can fold nothing. */
double multiply_add(long steps, float *sink)
{
    vector factor = (vector){0} + *sink, sums[CHAINS];
    for (int chain = 0; chain < CHAINS; chain++)
        sums[chain] = factor + (float)chain;
    for (long step = 0; step < steps; step++)
        for (int chain = 0; chain < CHAINS; chain++)
            sums[chain] = sums[chain] * factor + factor;
    enum { LANES = VECTOR_BYTES / sizeof(float) };
    for (int chain = 0; chain < CHAINS; chain++)
        for (int lane = 0; lane < LANES; lane++)
            *sink += sums[chain][lane];
    return 2.0 * LANES * CHAINS * (double)steps;
}
