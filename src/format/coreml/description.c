/* The numbers are those of coremltools' Model.proto and FeatureTypes.proto. */
#include "format/coreml/description.h"

#include "base/checked.h"
#include "format/wire/protobuf.h"

enum { DESCRIPTION_FUNCTIONS = 20, FUNCTION_NAME = 1 };
enum { FEATURE_NAME = 1, FEATURE_TYPE = 3 };
enum { TYPE_IMAGE = 4, TYPE_ARRAY };
enum { ARRAY_SHAPE = 1, ARRAY_DTYPE };
enum { IMAGE_WIDTH = 1, IMAGE_HEIGHT, IMAGE_COLORS };
enum { FLEXIBLE_CHOICES = 21, FLEXIBLE_RANGES = 31, FLEXIBLE_ITEMS = 1 }; /* Of both. */
enum { RANGE_LOW = 1, RANGE_HIGH };
enum { COLORS_GRAY = 10, COLORS_RGB = 20, COLORS_BGR = 30, COLORS_GRAY_HALF = 40 };
enum { AXIS_BATCH, AXIS_CHANNELS, AXIS_HEIGHT, AXIS_WIDTH, IMAGE_RANK };

/* A model with one function describes it in fields of its own. */
typedef struct signature_fields {
    uint32_t inputs, outputs, label, probabilities;
} signature_fields;
static const signature_fields of_model = {1, 10, 11, 12}, of_function = {2, 3, 4, 5};

static pteron_dtype array_dtype(uint64_t number)
{
    enum { FLOAT = 0x10000, INTEGER = 0x20000 }; /* The rest of the number is the width. */
    switch (number) {
    case FLOAT | 16: return PTERON_FLOAT16;
    case FLOAT | 32: return PTERON_FLOAT32;
    case FLOAT | 64: return PTERON_FLOAT64;
    case INTEGER | 8: return PTERON_INT8;
    case INTEGER | 32: return PTERON_INT32;
    default: return PTERON_NO_DTYPE;
    }
}

/* Of an array, or of one of the choices of its shape. Returns the rank. */
static int read_array_shape(pt_mil_reader *r, pt_pb message, int64_t *shape)
{
    pt_mil_type type = {0};
    pt_pb_numbers extents = {message, ARRAY_SHAPE};
    for (uint64_t extent; pt_pb_next_number(&extents, &extent);)
        pt_mil_add_axis(r, &type, (int64_t)extent);
    memcpy(shape, type.shape, sizeof type.shape);
    return type.rank;
}

static int read_image_shape(pt_pb message, int64_t channels, int64_t *shape)
{
    shape[AXIS_BATCH] = 1;
    shape[AXIS_CHANNELS] = channels;
    shape[AXIS_HEIGHT] = (int64_t)pt_pb_uint(message, IMAGE_HEIGHT);
    shape[AXIS_WIDTH] = (int64_t)pt_pb_uint(message, IMAGE_WIDTH);
    return IMAGE_RANK;
}

static void read_range(pt_pb range, pt_coreml_feature *feature, int axis)
{
    int64_t high = (int64_t)pt_pb_uint(range, RANGE_HIGH);
    feature->low[axis] = (int64_t)pt_pb_uint(range, RANGE_LOW);
    feature->high[axis] = high < 0 ? INT64_MAX : high;
}

static void read_ranges(pt_pb ranges, pt_coreml_feature *feature)
{
    pt_pb range;
    if (!feature->is_image) {
        for (int axis = 0; axis < feature->rank && pt_pb_next(&ranges, FLEXIBLE_ITEMS, &range);)
            read_range(range, feature, axis++);
    } else if (ranges.bytes.size) {
        read_range(pt_pb_child(ranges, IMAGE_HEIGHT), feature, AXIS_HEIGHT);
        read_range(pt_pb_child(ranges, IMAGE_WIDTH), feature, AXIS_WIDTH);
    }
}

static void read_choices(pt_mil_reader *r, pt_pb choices, pt_coreml_feature *feature)
{
    for (pt_pb choice; pt_mil_reading(r) && pt_pb_next(&choices, FLEXIBLE_ITEMS, &choice);) {
        int64_t *shape = pt_mil_allocate(r, PT_MAX_RANK, sizeof *shape);
        if (!shape || !PT_MIL_PUSH(r, &feature->choices, shape))
            return;
        int rank = feature->is_image
                       ? read_image_shape(choice, feature->shape[AXIS_CHANNELS], shape)
                       : read_array_shape(r, choice, shape);
        if (rank != feature->rank)
            pt_mil_reject(r, PTERON_UNSUPPORTED,
                          "'%.*s' has enumerated shapes of rank %d and %d, wanted one rank",
                          PT_NAME(feature->name), feature->rank, rank);
        for (int axis = 0; axis < rank; axis++) {
            feature->low[axis] = pt_min(feature->low[axis], shape[axis]);
            feature->high[axis] = pt_max(feature->high[axis], shape[axis]);
        }
    }
}

static void read_image(pt_pb image, pt_coreml_feature *feature)
{
    uint64_t colors = pt_pb_uint(image, IMAGE_COLORS);
    bool is_gray = colors == COLORS_GRAY || colors == COLORS_GRAY_HALF;
    if (is_gray || colors == COLORS_RGB || colors == COLORS_BGR)
        feature->dtype = colors == COLORS_GRAY_HALF ? PTERON_FLOAT16 : PTERON_FLOAT32;
    feature->is_bgr = colors == COLORS_BGR;
    feature->rank = read_image_shape(image, is_gray ? 1 : 3, feature->shape);
}

static void read_feature(pt_mil_reader *r, pt_pb message, pt_coreml_feature *feature)
{
    pt_pb type = pt_pb_child(message, FEATURE_TYPE);
    feature->name = pt_pb_string(message, FEATURE_NAME);
    feature->is_image = pt_pb_has(type, TYPE_IMAGE);
    pt_pb form = pt_pb_child(type, feature->is_image ? TYPE_IMAGE : TYPE_ARRAY);
    if (feature->is_image) {
        read_image(form, feature);
    } else {
        feature->dtype = array_dtype(pt_pb_uint(form, ARRAY_DTYPE));
        feature->rank = read_array_shape(r, form, feature->shape);
    }
    memcpy(feature->low, feature->shape, sizeof feature->shape);
    memcpy(feature->high, feature->shape, sizeof feature->shape);
    if (feature->rank) {
        read_ranges(pt_pb_child(form, FLEXIBLE_RANGES), feature);
        read_choices(r, pt_pb_child(form, FLEXIBLE_CHOICES), feature);
    }
}

static pt_coreml_features read_features(pt_mil_reader *r, pt_pb message, uint32_t field)
{
    pt_coreml_features features = {0};
    for (pt_pb item; pt_mil_reading(r) && pt_pb_next(&message, field, &item);) {
        pt_coreml_feature *feature = PT_MIL_NEW(r, pt_coreml_feature);
        if (feature && PT_MIL_PUSH(r, &features, feature))
            read_feature(r, item, feature);
    }
    return features;
}

static pt_coreml_signature read_signature(pt_mil_reader *r, pt_pb message, pt_bytes name,
                                          const signature_fields *fields)
{
    return (pt_coreml_signature){.name = name,
                                 .inputs = read_features(r, message, fields->inputs),
                                 .outputs = read_features(r, message, fields->outputs),
                                 .label = pt_pb_string(message, fields->label),
                                 .probabilities = pt_pb_string(message, fields->probabilities)};
}

void pt_coreml_read_description(pt_mil_reader *r, pt_bytes description, pt_coreml_signatures *out)
{
    bool damaged = false;
    pt_pb rest = {description, &damaged};
    if (!pt_pb_has(rest, DESCRIPTION_FUNCTIONS))
        PT_MIL_PUSH(r, out, read_signature(r, rest, pt_name_of("main"), &of_model));
    for (pt_pb item; pt_mil_reading(r) && pt_pb_next(&rest, DESCRIPTION_FUNCTIONS, &item);)
        PT_MIL_PUSH(r, out,
                    read_signature(r, item, pt_pb_string(item, FUNCTION_NAME), &of_function));
    if (damaged)
        pt_error_set(&r->error, PTERON_BAD_MODEL, "the Core ML model's description is damaged");
}
