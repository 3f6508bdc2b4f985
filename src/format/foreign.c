#include "format/foreign.h"

#define WANTED "wanted a .pte, a .tflite or a Core ML model"
#define CHECKPOINT "the file is a PyTorch checkpoint, " WANTED "; export it with ExecuTorch"

static const struct {
    size_t offset;
    const char *magic, *sentence;
} signatures[] = {
    {4, "ET12", "this build of Pteron leaves out ExecuTorch programs"},
    {4, "BP08", "this build of Pteron leaves out ExecuTorch programs"},
    {4, "TFL3", "this build of Pteron leaves out .tflite files"},
    {4, "FT01",
     "this is a .ptd file, which holds only weights: load the .pte file, and pass this one as its "
     "data"},
    {4, "ORTM", "the file is an ONNX Runtime model, " WANTED},
    {0, "version https://git-lfs",
     "the file is a Git LFS pointer; fetch the model with git lfs pull"},
    {0, "GGUF", "the file is a GGUF model, " WANTED},
    {8, "{\"", "the file holds safetensors weights, " WANTED},
    {0, "\x89HDF", "the file is an HDF5 archive, as Keras models are, " WANTED},
    {0, "\x1f\x8b", "the file is compressed with gzip; unpack it first"},
    {0, "\x89PNG", "the file is a picture, " WANTED},
    {0, "\xff\xd8\xff", "the file is a picture, " WANTED},
    {0, "\x93NUMPY", "the file is a NumPy array, " WANTED},
};

/* `text` is in lower case, and either case matches. */
static bool mentions(pt_bytes head, const char *text)
{
    size_t length = strlen(text);
    for (size_t at = 0; at + length <= head.size; at++) {
        size_t same = 0;
        while (same < length && (head.data[at + same] | 0x20) == text[same])
            same++;
        if (same == length)
            return true;
    }
    return false;
}

/* The first number of a pickle that torch.save wrote before it wrote zip archives. */
static bool is_old_checkpoint(pt_bytes head)
{
    enum { FRAME_LENGTH = 9 }; /* From the pickle's protocol 4 on. */
    static const char magic[] = "\x8a\x0a\x6c\xfc\x9c\x46";
    return pt_bytes_match(head, 0, "\x80") &&
           (pt_bytes_match(head, 2, magic) || pt_bytes_match(head, 2 + FRAME_LENGTH, magic));
}

/* A ModelProto has no magic. It begins with a small version and perhaps the producer's name, which
 * so far is what a Core ML specification looks like. One of these fields then tells them apart: the
 * producer's version, the domain, the model's version, a comment or the graph. */
bool pt_is_onnx(pt_bytes head)
{
    enum { LATEST_VERSION = 31, LONGEST_NAME = 127 };
    uint64_t version = pt_bytes_uint(head, 1, 1), name_size = pt_bytes_uint(head, 3, 1);
    bool is_named = pt_bytes_match(head, 2, "\x12") && name_size <= LONGEST_NAME;
    int tag = (int)pt_bytes_uint(head, is_named ? 4 + name_size : 2, 1);
    return pt_bytes_match(head, 0, "\x08") && version && version <= LATEST_VERSION && tag &&
           strchr("\x1a\x22\x28\x32\x3a", tag);
}

static const char *sentence_for(pt_bytes head)
{
    for (size_t i = 0; i < PT_COUNT(signatures); i++)
        if (pt_bytes_match(head, signatures[i].offset, signatures[i].magic))
            return signatures[i].sentence;
    if (pt_bytes_match(head, 0, "PK\3\4"))
        return mentions(head, "data.pkl") ? CHECKPOINT
               : mentions(head, ".mlpackage") || mentions(head, ".mlmodelc")
                   ? "the file is a zip archive of a Core ML model; unpack it first"
                   : "the file is a zip archive, as PyTorch checkpoints are, " WANTED;
    if (is_old_checkpoint(head))
        return CHECKPOINT;
    if (mentions(head, "<html") || mentions(head, "<!doctype"))
        return "the file is a web page in HTML, " WANTED "; the download may have failed";
    if (pt_is_onnx(head))
        return "the file is an ONNX model, " WANTED;
    return "the file is not a model, " WANTED;
}

pteron_status pt_refuse_foreign(const pt_model_file *file, pteron_error *err)
{
    if (file->folder)
        return pt_fail(err, PTERON_BAD_MODEL, "the folder is not a model, " WANTED);
    if (file->head.size == 0)
        return pt_fail(err, PTERON_BAD_MODEL, "the file is empty, " WANTED);
    if (file->head.size < 8)
        return pt_fail(err, PTERON_BAD_MODEL,
                       "the file is cut short or is not a model: it has only %zu bytes",
                       file->head.size);
    return pt_fail(err, PTERON_BAD_MODEL, "%s", sentence_for(file->head));
}
