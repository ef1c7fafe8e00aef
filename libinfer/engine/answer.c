#include "engine/answer.h"

#include "base/error.h"
#include "base/util.h"
#include "model/tokenizer/utf8.h"

#include <stdlib.h>
#include <string.h>

static const char replacement[] = "\ufffd";
enum { REPLACEMENT_SIZE = sizeof replacement - 1 };

static infer_status check_stop(const char *stop)
{
    size_t size = stop ? strnlen(stop, INFER_MAX_STOP + 1) : 0;
    if (size == 0 || size > INFER_MAX_STOP)
        return FAIL(INFER_ERROR_ARGUMENT, "a stop string must have from 1 to %d bytes", INFER_MAX_STOP);
    for (size_t at = 0, length; at < size; at += length) {
        length = utf8_character(stop + at, size - at);
        if (!length)
            return FAIL(INFER_ERROR_ARGUMENT, "a stop string is not UTF-8");
    }
    return INFER_OK;
}

infer_status answer_set_stops(struct answer *answer, const char *const *stops, size_t count)
{
    if (count == 0)
        return INFER_OK;
    if (!stops || count > INFER_MAX_STOPS)
        return FAIL(INFER_ERROR_ARGUMENT, "a request takes a list of at most %d stop strings", INFER_MAX_STOPS);
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        TRY(check_stop(stops[i]));
        bytes += strlen(stops[i]);
    }
    answer->stops = malloc(count * sizeof *answer->stops + bytes);
    if (!answer->stops)
        return FAIL_NO_MEMORY();
    char *copy = (char *)(answer->stops + count);
    for (size_t i = 0; i < count; i++) {
        answer->stops[i] = (struct text){copy, strlen(stops[i])};
        copy = mempcpy(copy, stops[i], answer->stops[i].size);
    }
    answer->stop_count = count;
    return INFER_OK;
}

void answer_clear(struct answer *answer)
{
    free(answer->stops);
    free(answer->text);
}

/* Whether further bytes can make a character of these. Only a second byte is ever narrower than 0x80 to 0xbf, and its
 * range has one of those ends. */
static bool begins_character(const char *bytes, size_t size)
{
    char low[] = "\x80\x80\x80\x80", high[] = "\xbf\xbf\xbf\xbf";
    return utf8_character(memcpy(low, bytes, size), 4) || utf8_character(memcpy(high, bytes, size), 4);
}

static void append(struct answer *answer, const char *bytes, size_t size)
{
    memcpy(answer->text + answer->size, bytes, size);
    answer->size += size;
}

static void give_up_character(struct answer *answer)
{
    if (answer->unfinished_size)
        append(answer, replacement, REPLACEMENT_SIZE);
    answer->unfinished_size = 0;
}

static void add_byte(struct answer *answer, char byte)
{
    answer->unfinished[answer->unfinished_size] = byte;
    if (!begins_character(answer->unfinished, answer->unfinished_size + 1))
        give_up_character(answer);
    answer->unfinished[answer->unfinished_size++] = byte;
    if (utf8_character(answer->unfinished, answer->unfinished_size)) {
        append(answer, answer->unfinished, answer->unfinished_size);
        answer->unfinished_size = 0;
    } else if (!begins_character(answer->unfinished, answer->unfinished_size)) {
        give_up_character(answer);
    }
}

/* Where the first stop string begins, or else where one may yet begin. */
static size_t find_stop(const struct answer *answer, bool *found)
{
    size_t first = answer->size;
    for (size_t at = 0; at < answer->size; at++)
        for (size_t i = 0; i < answer->stop_count; i++) {
            struct text stop = answer->stops[i];
            if (memcmp(answer->text + at, stop.data, MIN(stop.size, answer->size - at)) != 0)
                continue;
            *found = stop.size <= answer->size - at;
            if (*found)
                return at;
            first = MIN(first, at);
        }
    return first;
}

infer_status answer_add(struct answer *answer, struct text bytes, bool last, struct text *out, bool *stopped)
{
    TRY(ARRAY_RESERVE(answer->text, answer->room, answer->size + (bytes.size + 1) * REPLACEMENT_SIZE));
    answer->size -= answer->given;
    memmove(answer->text, answer->text + answer->given, answer->size);
    for (size_t i = 0; i < bytes.size; i++)
        add_byte(answer, bytes.data[i]);
    if (last)
        give_up_character(answer);
    *stopped = false;
    answer->given = find_stop(answer, stopped);
    if (last && !*stopped)
        answer->given = answer->size;
    *out = (struct text){answer->text, answer->given};
    return INFER_OK;
}
