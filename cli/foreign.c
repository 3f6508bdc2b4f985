#include "foreign.h"

#include "text.h"

#include <string.h>
#include <strings.h>

static const struct {
    size_t offset;
    const char *magic, *name;
} SIGNATURES[] = {
    {8, "WEBP", "a WebP picture"},
    {0, "GIF8", "a GIF picture"},
    {0, "II*", "a TIFF picture"},
    {4, "ftyphei", "a HEIC picture"},
    {4, "ftypavi", "an AVIF picture"},
    {4, "ftyp", "an MP4 file"},
    {0, "ID3", "an MP3 file"},
    {0, "\xff\xfb", "an MP3 file"},
    {0, "fLaC", "a FLAC file"},
    {0, "OggS", "an Ogg file"},
    {8, "AIF", "an AIFF file"},
    {0, "RF64", "a .wav file with 64-bit sizes"},
    {0, "RIFX", "a big-endian .wav file"},
    {0, "\x1f\x8b", "compressed with gzip"},
    {0, "GGUF", "a GGUF model"},
    {4, "ET12", "an ExecuTorch program"},
    {4, "FT01", "a program's weights, which go with --data"},
    {4, "TFL3", "a .tflite model"},
    {0, "\x80\2\x8a\12", "a PyTorch checkpoint"},
    {0, "BM", "a BMP picture"},
};

const char *failed_download(const file *f)
{
    const char *text = (const char *)f->bytes + strspn((const char *)f->bytes, " \t\r\n");
    if (file_has(f, 0, "version https://git-lfs"))
        return "a Git LFS pointer (fetch the file with git lfs pull)";
    if (strncasecmp(text, "<!doctype", strlen("<!doctype")) == 0 ||
        strncasecmp(text, "<html", strlen("<html")) == 0)
        return "a web page";
    return NULL;
}

const char *what_it_is(const file *f)
{
    if (failed_download(f))
        return failed_download(f);
    for (size_t i = 0; i < COUNT(SIGNATURES); i++)
        if (file_has(f, SIGNATURES[i].offset, SIGNATURES[i].magic))
            return SIGNATURES[i].name;
    return f->size ? "of another format" : "empty";
}
