/* The three spatial axes of a channels-last tensor. */

/* Takes an output's coordinates off its row-major index, which leaves the image's number. */
ivec3 peel_output(inout int index)
{
    ivec3 extents = WINDOW(WINDOW_OUTPUT), at;
    at.z = peel(index, extents.z);
    at.y = peel(index, extents.y);
    at.x = peel(index, extents.x);
    return at;
}

int input_pixel(int image, ivec3 at)
{
    ivec3 extents = WINDOW(WINDOW_INPUT);
    return ((image * extents.x + at.x) * extents.y + at.y) * extents.z + at.z;
}
