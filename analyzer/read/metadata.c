/* babeltrace2 never returns from metadata that ends inside a packet, so it is given only plain text. */
#include "analyzer/read/metadata.h"

#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* The header of a metadata packet, as the CTF specification lays it out. */
enum { MAGIC = 0x75d11d57, CONTENT_SIZE_AT = 24, PACKET_SIZE_AT = 28, MAJOR_AT = 35, HEADER_SIZE = 37 };
enum { CTF2_RECORD_SEPARATOR = 0x1e, METADATA_MAX = 64 << 20 };

static const char cut_short[] =
    "its metadata is cut short or damaged; if the session still runs, `lttng stop` it first";

static uint32_t word_at(const char *header, size_t at, bool big_endian)
{
    uint32_t word;
    memcpy(&word, header + at, sizeof word);
    return big_endian ? be32toh(word) : le32toh(word);
}

static bool is_packet(const char *at, size_t left)
{
    return left >= sizeof(uint32_t) && (word_at(at, 0, true) == MAGIC || word_at(at, 0, false) == MAGIC);
}

static bool is_ctf2(const char *text, size_t size)
{
    if (is_packet(text, size))
        return size >= HEADER_SIZE && text[MAJOR_AT] == 2;
    return text[0] == CTF2_RECORD_SEPARATOR;
}

/* Leaves only the packets' contents. False where it had to stop early. */
static bool unpack(char *text, size_t size)
{
    size_t length = 0;
    size_t at = 0;
    while (at + HEADER_SIZE <= size && is_packet(text + at, size - at)) {
        bool big_endian = word_at(text + at, 0, true) == MAGIC;
        size_t content = word_at(text + at, CONTENT_SIZE_AT, big_endian) / CHAR_BIT;
        size_t packet = word_at(text + at, PACKET_SIZE_AT, big_endian) / CHAR_BIT;
        if (content < HEADER_SIZE || packet < content)
            break;
        size_t present = min_u64(content, size - at) - HEADER_SIZE;
        memmove(text + length, text + at + HEADER_SIZE, present);
        length += present;
        at += packet;
    }
    text[length] = '\0';
    return at == size && strlen(text) == length;
}

/* Returns whether there was nothing else. */
static bool keep_whole_declarations(char *text)
{
    static const char closing[] = "\n};";
    char *end = text;
    for (char *found; (found = strstr(end, closing));)
        end = found + strlen(closing);
    bool whole = !end[strspn(end, " \t\n")];
    *end = '\0';
    return whole;
}

static bool read_uuid(const char *text, unsigned char *uuid)
{
    static const char key[] = "uuid = \"";
    const char *trace = strstr(text, "trace {");
    const char *at = trace ? strstr(trace, key) : NULL;
    if (!at)
        return false;
    at += strlen(key);
    for (size_t i = 0; i < UUID_SIZE; i++, at += 2) {
        at += *at == '-';
        if (!isxdigit((unsigned char)at[0]) || !isxdigit((unsigned char)at[1]))
            return false;
        uuid[i] = (unsigned char)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16);
    }
    return true;
}

static void describe(struct metadata *metadata)
{
    static const char *const signs[] = {"\tbyte_order = le;", "\tarchitecture_bit_width = 64;",
                                        "\nstruct packet_context {", "\tuint64_t packet_seq_num;"};
    static const char offset_key[] = "\toffset = ";
    metadata->has_uuid = read_uuid(metadata->text, metadata->uuid);
    metadata->lttng_packets = metadata->has_uuid;
    for (size_t i = 0; i < LENGTH_OF(signs); i++)
        metadata->lttng_packets &= strstr(metadata->text, signs[i]) != NULL;
    const char *name = strstr(metadata->text, "\ttrace_name = ");
    if (name && sscanf(name, " trace_name = \"%255[^\"]", metadata->session) != 1)
        metadata->session[0] = '\0';
    const char *offset = strstr(metadata->text, offset_key);
    metadata->epoch_ns = offset ? (uint64_t)strtoll(offset + strlen(offset_key), NULL, 10) : 0;
}

static const char *read_file(const char *path, char **text, size_t *size)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return "its metadata file is missing; copy the whole of the trace's folder";
    if (status.st_size > METADATA_MAX)
        return "its metadata is over 64 MiB";
    FILE *file = fopen(path, "rbe");
    if (!file)
        return strerror(errno);
    *text = calloc((size_t)status.st_size + 1, 1);
    *size = *text ? fread(*text, 1, (size_t)status.st_size, file) : 0;
    fclose(file);
    return *text ? NULL : "out of memory";
}

static const char *make_plain(char *text, size_t size, bool *usable)
{
    if (!size)
        return "its metadata is empty, as while the session runs: `lttng stop`, `lttng rotate` or `lttng destroy` "
               "it first. If it has ended, its disk was full or its host went down";
    if (is_ctf2(text, size))
        return "it is CTF 2, which needs babeltrace 2.1, and this build reads only CTF 1.8: have LTTng write that, "
               "as versions up to 2.14 do";
    if (!is_packet(text, size) && !strstr(text, "CTF 1.8"))
        return "it is no CTF trace, or the start of its metadata is damaged";
    bool whole = is_packet(text, size) ? unpack(text, size) : strlen(text) == size;
    whole &= keep_whole_declarations(text);
    *usable = strstr(text, "\nstream {");
    return whole && *usable ? NULL : cut_short;
}

const char *metadata_load(const char *path, struct metadata *metadata)
{
    *metadata = (struct metadata){0};
    char *text = NULL;
    size_t size = 0;
    bool usable = false;
    const char *problem = read_file(path, &text, &size);
    if (text)
        problem = make_plain(text, size, &usable);
    if (usable) {
        metadata->text = text;
        describe(metadata);
    } else {
        free(text);
    }
    return problem;
}
