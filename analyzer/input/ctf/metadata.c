/* Reads a trace's metadata as plain text, and cuts off what is damaged at its end: babeltrace2 never returns from
 * metadata that ends inside a packet. It does the parsing. The patterns here find only what is needed before it may
 * safely be called, and fit both CTF 1.8's declarations and CTF 2's JSON. */
#include "analyzer/input/ctf/survey.h"

#include <endian.h>
#include <errno.h>
#include <jansson.h>
#include <sys/stat.h>
#include <unistd.h>

/* The header of a metadata packet, as the CTF specification lays it out. */
enum { MAGIC = 0x75d11d57, CONTENT_SIZE_AT = 24, PACKET_SIZE_AT = 28, MAJOR_AT = 35 };
enum { CTF1_HEADER_SIZE = 37, CTF2_HEADER_SIZE = 44, METADATA_MAX = 64 << 20 };

/* It comes before each JSON fragment of CTF 2. */
enum { FRAGMENT_MARK = 0x1e };

#define VALUE_OF(key) key "\"?\\s*[=:]\\s*\"?([^\";,\\n]*)"

bool uuid_parse(const char *text, unsigned char uuid[UUID_SIZE])
{
    for (size_t i = 0; i < UUID_SIZE; i++, text += 2) {
        text += *text == '-';
        if (!g_ascii_isxdigit(text[0]) || !g_ascii_isxdigit(text[1]))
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

/* The pattern's first group, to g_free(). It is empty where there is no match. */
static char *capture(const char *text, const char *pattern)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : g_strdup("");
}

/* LTTng 2.13 writes the name of a process with buffers of its own as it is, quotes and line breaks included. Events
 * carry that name too, so this one is blanked. */
static void blank_process_name(char *text)
{
    static const char key[] = "\n\tprocname = \"";
    char *name = strstr(text, key);
    char *end = name ? strstr(name, "\";\n\tvpid_datetime = ") : NULL;
    if (end && end > name + strlen(key))
        memset(name + strlen(key), '_', (size_t)(end - name) - strlen(key));
}

/* Returns the end of the last whole declaration. */
static char *read_declarations(struct metadata *metadata)
{
    static const char closing[] = "\n};";
    blank_process_name(metadata->text);
    g_autofree char *uuid = capture(metadata->text, "\\btrace\\s*\\{[^}]*\\b" VALUE_OF("uuid"));
    metadata->has_uuid = uuid_parse(uuid, metadata->uuid);
    char *last = g_strrstr(metadata->text, closing);
    return last ? last + strlen(closing) : metadata->text;
}

/* Returns the end of the last whole fragment. */
static char *read_fragments(struct metadata *metadata)
{
    char *at = metadata->text;
    for (char *end; *at; at = end) {
        end = strchrnul(at + 1, FRAGMENT_MARK);
        /* Jansson's integers are signed, and an enumeration's need not be. */
        json_auto_t *fragment = json_loadb(at + 1, (size_t)(end - at - 1), JSON_DECODE_INT_AS_REAL, NULL);
        if (!fragment)
            break;
        const json_t *uuid = json_object_get(fragment, "uuid");
        metadata->has_uuid |= json_array_size(uuid) == UUID_SIZE;
        for (size_t i = 0; i < json_array_size(uuid) && i < UUID_SIZE; i++)
            metadata->uuid[i] = (unsigned char)fmin(fabs(json_number_value(json_array_get(uuid, i))), UCHAR_MAX);
    }
    return at;
}

/* LTTng's versions declare the same header in different words, so only the order of its fields is compared. */
static bool has_lttng_packets(const char *text)
{
    static const char *const fields[] = {"stream_instance_id", "timestamp_begin", "timestamp_end",   "content_size",
                                         "packet_size",        "packet_seq_num",  "events_discarded"};
    g_autofree char *bits = capture(text, VALUE_OF("architecture_bit_width"));
    const char *at = text;
    for (size_t i = 0; at && i < LENGTH_OF(fields); i++)
        at = strstr(at, fields[i]);
    return at && strcmp(bits, "64") == 0 && !text_has(text, "byte_order = be|big-endian");
}

/* Metadata of ours that is cut short may lack the events of infer too. */
static char *find_foreign_event(const char *text, bool whole)
{
    if (strstr(text, "\"infer:") || (!whole && strstr(text, "lttng-ust")))
        return NULL;
    if (!text_has(text, "\\bevent\\s*\\{|event-record-class|lttng-modules"))
        return NULL;
    return capture(text, "(?s)(?:\\bevent\\s*\\{|\\x1e(?=[^\\x1e]*event-record-class)).*?\\b" VALUE_OF("name"));
}

static const char *read_text(struct metadata *metadata, size_t size)
{
    char *text = metadata->text;
    if (!size)
        return "its metadata is empty, as while the session runs: `lttng stop`, `lttng rotate` or `lttng destroy` "
               "it first. If it has ended, its disk was full or its host went down";
    if (!is_packet(text, size) && text[0] != FRAGMENT_MARK && !strstr(text, "CTF 1.8"))
        return "it is no CTF trace, or the start of its metadata is damaged";
    bool whole = is_packet(text, size) ? unpack(text, size) : strlen(text) == size;
    metadata->ctf2 = text[0] == FRAGMENT_MARK;
    char *end = metadata->ctf2 ? read_fragments(metadata) : read_declarations(metadata);
    whole &= !end[strspn(end, " \t\r\n")];
    metadata->foreign_event = find_foreign_event(text, whole);
    *end = '\0';
    if (strstr(text, metadata->ctf2 ? "\"data-stream-class\"" : "\nstream {")) {
        g_autofree char *host = capture(text, VALUE_OF("hostname"));
        g_autofree char *created = capture(text, VALUE_OF("trace_creation_datetime"));
        metadata->session = capture(text, VALUE_OF("trace_name"));
        metadata->recording = g_strjoin(" ", host, created, metadata->session, NULL);
        metadata->lttng_packets = metadata->has_uuid && has_lttng_packets(text);
    }
    return whole && metadata->session
               ? NULL
               : "its metadata is cut short or damaged; if the session still runs, `lttng stop` it first";
}

const char *metadata_load(const char *folder, struct metadata *metadata)
{
    char *path = g_build_filename(folder, "metadata", NULL);
    *metadata = (struct metadata){.path = path};
    struct stat status;
    size_t size;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return "its metadata file is missing; copy the whole of the trace's folder";
    if (status.st_size > METADATA_MAX)
        return "its metadata is over 64 MiB";
    if (access(path, R_OK) != 0 || !g_file_get_contents(path, &metadata->text, &size, NULL))
        return strerror(errno);
    const char *problem = read_text(metadata, size);
    bool too_new = metadata->ctf2 && !ctf_reads_version_2();
    if (!metadata->session || too_new)
        g_clear_pointer(&metadata->text, g_free);
    if (too_new)
        return "it is CTF 2, which needs babeltrace 2.1 or later: read it on a host that has that, or record with "
               "`lttng create --trace-format=ctf-1.8`";
    return problem;
}

void metadata_clear(struct metadata *metadata)
{
    g_free(metadata->path);
    g_free(metadata->text);
    g_free(metadata->foreign_event);
    g_free(metadata->session);
    g_free(metadata->recording);
}
