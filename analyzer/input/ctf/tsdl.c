/* The metadata of CTF 1.8, as LTTng lays it out. */
#include "analyzer/input/ctf/dialects.h"

#include <stdio.h>
#include <stdlib.h>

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
    return at && uuid_parse(at + strlen(key), uuid);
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

enum text_state tsdl_read(struct metadata *metadata)
{
    bool whole = keep_whole_declarations(metadata->text);
    if (!strstr(metadata->text, "\nstream {"))
        return TEXT_USELESS;
    describe(metadata);
    return whole ? TEXT_WHOLE : TEXT_CUT;
}
