/* Both the declarations and the bytes follow from the table of events. A file is one packet with no header. */
#include "analyzer/output/ctf.h"

#include <inttypes.h>

/* clang-format off */
#define DECLARED_ID(name)    "u64 _" #name "; "
#define DECLARED_U64(name)   "u64 _" #name "; "
#define DECLARED_U32(name)   "u32 _" #name "; "
#define DECLARED_CHECK(name) "u32 _" #name "; "
#define DECLARED_U8(name)    "u8 _" #name "; "
#define DECLARED_I32(name)   "i32 _" #name "; "
#define DECLARED_REAL(name)  "real _" #name "; "
#define DECLARED_TEXT(name)  "string _" #name "; "
#define DECLARED_WORDS(name) "u32 __words_length; u64 _" #name "[__words_length]; "

#define WRITE_NUMBER(in, name) append(file, &fields->in name, sizeof fields->in name);
#define WRITE_ID    WRITE_NUMBER
#define WRITE_U64   WRITE_NUMBER
#define WRITE_U32   WRITE_NUMBER
#define WRITE_CHECK WRITE_NUMBER
#define WRITE_U8    WRITE_NUMBER
#define WRITE_I32   WRITE_NUMBER
#define WRITE_REAL  WRITE_NUMBER
#define WRITE_TEXT(in, name)  append(file, fields->in name, strlen(fields->in name) + 1);
#define WRITE_WORDS(in, name) WRITE_NUMBER(in, count) append(file, fields->in name, fields->in count * sizeof(uint64_t));
/* clang-format on */

char *ctf_metadata(const struct origin *origin)
{
    g_autofree char *host = g_strescape(origin->host, NULL);
    GString *text = g_string_new(NULL);
    g_string_printf(text,
                    "/* CTF 1.8 */\n"
                    "typealias integer { size = 8; align = 8; } := u8;\n"
                    "typealias integer { size = 32; align = 8; } := u32;\n"
                    "typealias integer { size = 64; align = 8; } := u64;\n"
                    "typealias integer { size = 32; align = 8; signed = true; } := i32;\n"
                    "typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := real;\n"
                    "trace { major = 1; minor = 8; byte_order = %s; };\n"
                    "env { hostname = \"%s\"; };\n"
                    "clock { name = monotonic; freq = 1000000000; offset = %" PRIu64 "; absolute = true; };\n"
                    "typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := time;\n"
                    "stream { event.header := struct { u8 id; time timestamp; }; };\n",
                    G_BYTE_ORDER == G_LITTLE_ENDIAN ? "le" : "be", host, origin->epoch_ns);
#define FIELD_IN(in, kind, name) DECLARED_##kind(name)
#define EVENT(NAME, name, type, level, sending, ...)                                                                   \
    g_string_append_printf(text, "event { name = \"infer:" #name "\"; id = %d; fields := struct { %s};\n};\n",         \
                           EVENT_##NAME, __VA_ARGS__);
#include "tracepoints/schema/event_table.h"
    return g_string_free(text, false);
}

static void append(GByteArray *file, const void *bytes, size_t size)
{
    g_byte_array_append(file, bytes, (guint)size);
}

void ctf_add_event(GByteArray *file, enum event_type type, const union event *event, const struct origin *origin)
{
    append(file, &(uint8_t){(uint8_t)type}, 1);
    append(file, &(uint64_t){origin->time_ns - origin->epoch_ns}, sizeof(uint64_t));
#define FIELD_IN(in, kind, name) WRITE_##kind(in, name)
#define EVENT(NAME, name, struct_name, level, sending, ...)                                                            \
    if (type == EVENT_##NAME) {                                                                                        \
        const struct struct_name *fields = &event->name;                                                               \
        __VA_ARGS__                                                                                                    \
    }
#include "tracepoints/schema/event_table.h"
}
