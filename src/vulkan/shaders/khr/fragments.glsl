/* The matrices of one subgroup, and the way of their halves from memory to shared memory.
 *
 * A thread moves an octet at a time: eight neighbouring elements, which as halves are one vector.
 * In shared memory a row has one spare vector, which keeps rows out of each other's banks. */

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

/* An octet on its way: its halves in `low`, or else the bits of eight floats. It is not converted
 * until it is needed, since that would wait for the load. */
struct Octet {
    uvec4 low, high;
    bool is_there; /* Otherwise it stands for zeros. */
};

Octet octet_of(vec4 low, vec4 high)
{
    return Octet(floatBitsToUint(low), floatBitsToUint(high), true);
}

/* Of halves or float32, from a position and a start that are multiples of eight. One that is not
 * there is loaded from somewhere harmless, since a branch would hold up later loads. */
Octet load_octet(uint operand, int position, bool is_there)
{
    int at = starts[operand & 15] + (is_there ? position : 0);
    if (STORED_DTYPE(operand) == PTERON_FLOAT16)
        return Octet(load_vector(operand, at >> 3), uvec4(0), is_there);
    return Octet(load_vector(operand, at >> 2), load_vector(operand, (at >> 2) + 1), is_there);
}

uvec4 halves_of(Octet octet, bool has_halves)
{
    if (has_halves)
        return octet.low;
    return uvec4(pack_halves(uintBitsToFloat(octet.low)), pack_halves(uintBitsToFloat(octet.high)));
}
