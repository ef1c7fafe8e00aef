#include "tracepoints/profile/coder.h"

#include "tracepoints/base/plain_text.h"

/* Far more executions than there can be, and few enough that percentiles and merges do not overflow. */
#define MOST_VALUES (UINT64_C(1) << 52)

const char coder_damaged[] = "the profile is damaged or cut short";
const char coder_no_memory[] = "out of memory";

static void save_number(FILE *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        fputc_unlocked((int)(value & 0x7f) | 0x80, out);
    fputc_unlocked((int)value, out);
}

static inline uint64_t load_number(struct coder *coder, uint64_t most)
{
    uint64_t value = 0;
    size_t limit = coder->failure ? 0 : min_u64(coder->left, 10);
    for (size_t i = 0; i < limit; i++) {
        uint8_t byte = coder->at[i];
        value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte >= 0x80)
            continue;
        if (value > most || (i == 9 && byte > 1))
            break;
        coder->at += i + 1;
        coder->left -= i + 1;
        return value;
    }
    coder_require(coder, false, coder_damaged);
    return 0;
}

uint64_t code_number(struct coder *coder, uint64_t value, uint64_t most)
{
    if (!coder->out)
        return load_number(coder, most);
    save_number(coder->out, value);
    return value;
}

const char *code_text(struct coder *coder, const char *text)
{
    char read[PLAIN_TEXT_MAX];
    size_t length = code_number(coder, text ? strnlen(text, sizeof read - 1) : 0, sizeof read - 1);
    if (coder->out) {
        fwrite(text, 1, length, coder->out);
        return text;
    }
    if (!coder_require(coder, length <= coder->left, coder_damaged))
        return "";
    *(char *)mempcpy(read, coder->at, length) = '\0';
    coder->at += length;
    coder->left -= length;
    text = coder->strings ? plain_text_add(coder->strings, read) : "";
    return coder_require(coder, text, coder_no_memory) ? text : "";
}

static void save_histogram(FILE *out, const struct histogram *histogram)
{
    save_number(out, histogram->count);
    if (!histogram->count)
        return;
    save_number(out, histogram->min);
    save_number(out, histogram->max);
    const uint64_t *last = &histogram->buckets[histogram_bucket(histogram->max) - histogram->first];
    for (const uint64_t *at = &histogram->buckets[histogram_bucket(histogram->min) - histogram->first]; at <= last;) {
        const uint64_t *first = at++;
        save_number(out, *first);
        if (*first)
            continue;
        while (at <= last && !*at)
            at++;
        save_number(out, (uint64_t)(at - first - 1));
    }
}

/* After a failure the histogram's count is still that of its buckets. */
static void load_histogram(struct coder *coder, struct histogram *histogram)
{
    uint64_t count = load_number(coder, MOST_VALUES - (histogram ? histogram->count : 0));
    if (!count)
        return;
    uint64_t min = load_number(coder, UINT64_MAX);
    uint64_t max = load_number(coder, UINT64_MAX);
    uint32_t end = histogram_bucket(max) + 1;
    if (!coder_require(coder, min <= max, coder_damaged) ||
        !coder_require(coder, !histogram || histogram_widen(histogram, histogram_bucket(min), end), coder_no_memory))
        return;
    uint64_t left = count;
    for (uint32_t i = histogram_bucket(min); i < end && !coder->failure; i++) {
        uint64_t values = load_number(coder, left);
        left -= values;
        if (!values)
            i += (uint32_t)load_number(coder, end - 1 - i);
        else if (histogram)
            histogram->buckets[i - histogram->first] += values;
    }
    if (histogram)
        histogram_extend(histogram, min, max, count - left);
    coder_require(coder, !left, coder_damaged);
}

void code_histogram(struct coder *coder, struct histogram *histogram)
{
    if (coder->out)
        save_histogram(coder->out, histogram);
    else
        load_histogram(coder, histogram);
}
