/* The entry point of a shader that defines `element`, the result at a row-major index. A thread
 * computes a whole word, so narrow dtypes need neither atomics nor 8- or 16-bit storage. */

number element(int index);

void main()
{
    int width = width_of(STORED_DTYPE(RESULT)), per_thread = max(32 >> width, 1);
    int first = global_index() * per_thread;
    if (first >= args[ARG_COUNT])
        return;
    number bits = number(0);
    for (int i = 0; i < per_thread; i++) {
        number value = stored(element(min(first + i, args[ARG_COUNT] - 1)));
        if (width < 5)
            bits.x |= (value.x & ((1u << (1 << width)) - 1)) << (i << width);
        else
            bits = value;
    }
    if (width == 6)
        store(first, bits);
    else
        words0[global_index()] = bits.x;
}
