/* One stage of Stockham's FFT, on as many transforms at once as a vector has lanes. */
#include "cpu/loops/simd.h"

enum { ELEMENT = 2 * LANES }; /* The real parts, and then the imaginary ones. */

static void stage(const pt_fourier_stage *call)
{
    const int64_t radix = call->radix, done = call->done, length = call->length;
    const int64_t left = length / done / radix;
    const float *twiddles = call->twiddles;
    float *out = call->out;
    for (int64_t frequency = 0; frequency < done * radix; frequency++) {
        const float *in = call->in + frequency % done * radix * left * ELEMENT;
        for (int64_t k = 0; k < left; k++, in += ELEMENT, out += ELEMENT) {
            vf real = v_load(in), imaginary = v_load(in + LANES);
            for (int64_t r = 1, turn = 0; r < radix; r++) {
                turn += frequency * left;
                turn -= turn >= length ? length : 0;
                vf cosine = v_splat(twiddles[2 * turn]), sine = v_splat(twiddles[2 * turn + 1]);
                vf a = v_load(in + r * left * ELEMENT), b = v_load(in + r * left * ELEMENT + LANES);
                real += v_fma(a, cosine, -(b * sine));
                imaginary += v_fma(a, sine, b * cosine);
            }
            v_store(out, real);
            v_store(out + LANES, imaginary);
        }
    }
}

const pt_fourier_loops PT_FOR_ISA(pt_fourier_loops) = {stage};
