/* The matrices of one subgroup, and the way of their halves from memory to shared memory.
 * There a row has one spare vector, which keeps rows out of each other's banks. */
#include "octets.glsl"

OPTION(FRAGMENT_ROWS, FRAGMENT_OPTION_ROWS, 16);
OPTION(FRAGMENT_COLUMNS, FRAGMENT_OPTION_COLUMNS, 16);
OPTION(FRAGMENT_DEPTH, FRAGMENT_OPTION_DEPTH, 16);
OPTION(SHARED_VECTORS, FRAGMENT_OPTION_SHARED, 1);

#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_DEPTH, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_DEPTH, FRAGMENT_COLUMNS, gl_MatrixUseB>
#define Sums \
    coopmat<float, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_COLUMNS, gl_MatrixUseAccumulator>

const int BY_ROWS = gl_CooperativeMatrixLayoutRowMajor;
const int BY_COLUMNS = gl_CooperativeMatrixLayoutColumnMajor;

shared uvec4 staged[SHARED_VECTORS];
