/* babeltrace2 never returns from metadata that ends inside a packet, so it is given only plain text. */
#include "analyzer/input/ctf/metadata.h"

#include "analyzer/input/ctf/dialects.h"

#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* The header of a metadata packet, as the CTF specification lays it out. */
enum { MAGIC = 0x75d11d57, CONTENT_SIZE_AT = 24, PACKET_SIZE_AT = 28, MAJOR_AT = 35 };
enum { CTF1_HEADER_SIZE = 37, CTF2_HEADER_SIZE = 44, METADATA_MAX = 64 << 20 };

static const char cut_short[] =
    "its metadata is cut short or damaged; if the session still runs, `lttng stop` it first";

bool uuid_parse(const char *text, unsigned char uuid[UUID_SIZE])
{
    for (size_t i = 0; i < UUID_SIZE; i++, text += 2) {
        text += *text == '-';
        if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
            return false;
        uuid[i] = (unsigned char)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return true;
}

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

/* Leaves only the packets' contents. False where it had to stop early. */
static bool unpack(char *text, size_t size)
{
    size_t length = 0;
    size_t at = 0;
    size_t header = size > MAJOR_AT && text[MAJOR_AT] == 2 ? CTF2_HEADER_SIZE : CTF1_HEADER_SIZE;
    while (at + header <= size && is_packet(text + at, size - at)) {
        bool big_endian = word_at(text + at, 0, true) == MAGIC;
        size_t content = word_at(text + at, CONTENT_SIZE_AT, big_endian) / CHAR_BIT;
        size_t packet = word_at(text + at, PACKET_SIZE_AT, big_endian) / CHAR_BIT;
        if (content < header || packet < content)
            break;
        size_t present = min_u64(content, size - at) - header;
        memmove(text + length, text + at + header, present);
        length += present;
        at += packet;
    }
    text[length] = '\0';
    return at == size && strlen(text) == length;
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

static const char *make_plain(struct metadata *metadata, size_t size, bool *usable)
{
    char *text = metadata->text;
    if (!size)
        return "its metadata is empty, as while the session runs: `lttng stop`, `lttng rotate` or `lttng destroy` "
               "it first. If it has ended, its disk was full or its host went down";
    if (!is_packet(text, size) && text[0] != FRAGMENT_MARK && !strstr(text, "CTF 1.8"))
        return "it is no CTF trace, or the start of its metadata is damaged";
    bool whole = is_packet(text, size) ? unpack(text, size) : strlen(text) == size;
    metadata->ctf2 = text[0] == FRAGMENT_MARK;
    enum text_state state = metadata->ctf2 ? fragments_read(metadata) : tsdl_read(metadata);
    *usable = state != TEXT_USELESS;
    return whole && state == TEXT_WHOLE ? NULL : cut_short;
}

const char *metadata_load(const char *path, struct metadata *metadata)
{
    *metadata = (struct metadata){0};
    size_t size = 0;
    bool usable = false;
    const char *problem = read_file(path, &metadata->text, &size);
    if (metadata->text)
        problem = make_plain(metadata, size, &usable);
    if (!usable) {
        free(metadata->text);
        metadata->text = NULL;
    }
    return problem;
}
