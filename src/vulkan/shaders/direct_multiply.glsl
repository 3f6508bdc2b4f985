/* The multiplication of direct.glsl on NVIDIA's matrix units. direct_probe.comp checks that a
 * device's lanes hold the elements that this takes them to, and that it packs halves as needed. */

const int MATES = 4;

#define PACKS_TO_NEAREST

vec4 multiply(uvec4 left, uvec2 right, vec4 sums)
{
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> a;
    coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseB> b;
    coopmat<float, gl_ScopeSubgroup, 16, 8, gl_MatrixUseAccumulator> c;

    /* The driver lists a lane's elements by rows, and the hardware wants them by columns. */
    [[unroll]] for (int i = 0; i < 8; i++)
        a[i] = unpackFloat2x16(left.xzyw[i / 2])[i % 2];
    [[unroll]] for (int i = 0; i < 4; i++) {
        b[i] = unpackFloat2x16(right[i / 2])[i % 2];
        c[i] = sums[i];
    }
    c = coopMatMulAdd(a, b, c);
    return vec4(c[0], c[1], c[2], c[3]);
}
