/* The three spatial axes of a channels-last tensor. One with only two has a first of extent 1. */

ivec3 window(int column)
{
    return ivec3(table(0, column), table(1, column), table(2, column));
}

/* Takes an output's coordinates off its row-major index, which leaves the image's number. */
ivec3 peel_output(inout int index)
{
    ivec3 extents = window(WINDOW_OUTPUT), at;
    at.z = peel(index, extents.z);
    at.y = peel(index, extents.y);
    at.x = peel(index, extents.x);
    return at;
}

int input_pixel(int image, ivec3 at)
{
    ivec3 extents = window(WINDOW_INPUT);
    return ((image * extents.x + at.x) * extents.y + at.y) * extents.z + at.z;
}
