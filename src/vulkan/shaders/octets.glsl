/* The matrix units' shaders load an octet at a time: eight neighbouring elements, which as halves
 * are one vector. */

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

#define STORES_HALVES(operand) (STORED_DTYPE(operand) == PTERON_FLOAT16)

/* The vector of its binding at which an operand of halves or float32 has that position. */
int vector_of(uint operand, int position)
{
    return starts[operand & 15] + position >> (STORES_HALVES(operand) ? 3 : 2);
}

Octet octet_at(uint operand, int vector, bool is_there)
{
    return Octet(load_vector(operand, vector),
                 STORES_HALVES(operand) ? uvec4(0) : load_vector(operand, vector + 1), is_there);
}

/* One that is not there is loaded from somewhere harmless, since a branch would hold up later
 * loads. */
Octet load_octet(uint operand, int position, bool is_there)
{
    return octet_at(operand, vector_of(operand, is_there ? position : 0), is_there);
}

uvec4 halves_of(Octet octet, bool has_halves)
{
    if (has_halves)
        return octet.low;
    return uvec4(pack_halves(uintBitsToFloat(octet.low)), pack_halves(uintBitsToFloat(octet.high)));
}
