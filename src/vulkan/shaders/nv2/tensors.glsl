/* The matrices of a whole workgroup, which the driver loads from tensors and stages by itself. What
 * lies outside a tensor is loaded as 0, and is not stored. */
#extension GL_EXT_shader_16bit_storage : require
#extension GL_NV_cooperative_matrix2 : require

layout(binding = 0) writeonly buffer Halves0 { float16_t halves0[]; };
layout(binding = 1) readonly buffer Halves1 { float16_t halves1[]; };
layout(binding = 2) readonly buffer Halves2 { float16_t halves2[]; };
layout(binding = 3) readonly buffer Halves3 { float16_t halves3[]; };

layout(binding = 0) writeonly buffer Floats0 { float floats0[]; };

#define Left(rows, depth) coopmat<float16_t, gl_ScopeWorkgroup, rows, depth, gl_MatrixUseA>
#define Right(depth, columns) coopmat<float16_t, gl_ScopeWorkgroup, depth, columns, gl_MatrixUseB>
#define Sums(rows, columns) \
    coopmat<float, gl_ScopeWorkgroup, rows, columns, gl_MatrixUseAccumulator>
#define Halves(rows, columns) \
    coopmat<float16_t, gl_ScopeWorkgroup, rows, columns, gl_MatrixUseAccumulator>

#define CLAMPED gl_CooperativeMatrixClampModeConstantNV
#define Plane tensorLayoutNV<2, CLAMPED>

/* The driver loads whole vectors only where it can see that everything is a multiple of eight. */
uint aligned(int multiple_of_eight)
{
    return multiple_of_eight & ~7;
}

#define PLANE(mode, rows, columns, pitch) \
    setTensorLayoutStrideNV( \
        setTensorLayoutDimensionNV(createTensorLayoutNV(2, mode), rows, aligned(columns)), \
        aligned(pitch), 1)
