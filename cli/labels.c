#include "labels.h"

#include "foreign.h"
#include "tensor.h"

#include <math.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { TOP = 5, MOST_ROWS = 16, IMAGENET_CLASSES = 1000 };

labels read_lines(const file *f, const char *what)
{
    if (failed_download(f))
        refuse("'%s' is %s, want %s on each line", f->path, failed_download(f), what);
    const char *start = (const char *)f->bytes;
    if (strlen(start) != f->size)
        refuse("'%s' is not UTF-8 text, want %s on each line", f->path, what);
    start += file_has(f, 0, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

    size_t size = strlen(start), most = 1, count = 0, through_last_name = 0;
    for (size_t i = 0; i < size; i++)
        most += start[i] == '\n' || start[i] == '\r';
    const char **names = allocate(most * sizeof *names + size + 1, 1);
    for (char *line = memcpy(names + most, start, size); *line;) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        while (end > line && (end[-1] == ' ' || end[-1] == '\t'))
            end--;
        *end = '\0';
        names[count++] = line;
        through_last_name = *line ? count : through_last_name;
        line = next;
    }
    if (!through_last_name)
        refuse("'%s' is empty, want %s on each line", f->path, what);
    return (labels){names, through_last_name};
}

/* The last extent that is not 1, since a convolutional head leaves [1, classes, 1, 1]. */
static size_t class_count(const pteron_tensor *scores)
{
    for (int i = scores->rank - 1; i >= 0; i--)
        if (scores->shape[i] != 1)
            return (size_t)scores->shape[i];
    return 1;
}

static bool is_imagenet(size_t classes)
{
    return classes == IMAGENET_CLASSES || classes == IMAGENET_CLASSES + 1;
}

bool labels_suit(labels l, const pteron_tensor *scores)
{
    size_t classes = class_count(scores), count = number_count(scores);
    return (classes == l.count || (is_imagenet(classes) && is_imagenet(l.count))) && count &&
           count / classes <= MOST_ROWS && count == element_count(scores);
}

/* The two are aligned at their ends, since it is the first class that one of them may lack. */
static const char *name_of(labels l, size_t classes, size_t index)
{
    return index + l.count < classes ? "background" : l.names[index + l.count - classes];
}

typedef struct ranked {
    double score;
    size_t index;
} ranked;

static bool beats(double score, double other)
{
    return score > other || (isnan(other) && !isnan(score));
}

/* `top` has room for one more than TOP. Of equal scores, the earlier class stays ahead. */
static size_t insert_ranked(ranked *top, size_t count, ranked entry)
{
    size_t at = count;
    for (; at > 0 && beats(entry.score, top[at - 1].score); at--)
        top[at] = top[at - 1];
    top[at] = entry;
    return count < TOP ? count + 1 : TOP;
}

static size_t rank_row(const pteron_tensor *scores, const pteron_tensor_info *info, size_t row,
                       ranked *top)
{
    size_t classes = class_count(scores), count = 0;
    for (size_t i = 0; i < classes; i++)
        count = insert_ranked(top, count, (ranked){get_real(scores, info, row * classes + i), i});
    return count;
}

void print_top_five(labels l, const pteron_tensor *scores, const pteron_tensor_info *info)
{
    size_t classes = class_count(scores), rows = element_count(scores) / classes;
    for (size_t row = 0; row < rows; row++) {
        ranked top[TOP + 1];
        if (rows > 1)
            printf("  row %zu:\n", row);
        for (size_t place = 0, count = rank_row(scores, info, row, top); place < count; place++) {
            printf("  %zu. ", place + 1);
            print_text(stdout, name_of(l, classes, top[place].index));
            printf(" (class %zu): %.4g\n", top[place].index, top[place].score);
        }
    }
}

void print_top_five_as_json(labels l, const pteron_tensor *scores, const pteron_tensor_info *info)
{
    size_t classes = class_count(scores), rows = element_count(scores) / classes;
    putchar('[');
    for (size_t row = 0; row < rows; row++) {
        ranked top[TOP + 1];
        for (size_t place = 0, count = rank_row(scores, info, row, top); place < count; place++) {
            printf("%s{\"row\": %zu, \"class\": %zu, \"label\": ", row || place ? ", " : "", row,
                   top[place].index);
            print_json(stdout, name_of(l, classes, top[place].index));
            fputs(", \"score\": ", stdout);
            print_json_number(top[place].score);
            putchar('}');
        }
    }
    putchar(']');
}
