/* CSV is the rows of the JSON, one a line. */
#include "analyzer/output/json.h"

/* Ops are joined as in the other formats. */
static void print_text(FILE *out, const json_t *value)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    fputc('"', out);
    for (size_t i = 0; i < count; i++) {
        const char *text = json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
        const char *first = text + strspn(text, " ");
        if (i)
            fputc('+', out);
        else if (*first ? strchr("=+-@", *first) != NULL : count > 1)
            fputc('\'', out); /* or a spreadsheet would take it for a formula */
        for (; *text; text++)
            fprintf(out, *text == '"' ? "\"%c" : "%c", *text);
    }
    fputc('"', out);
}

static void print_value(FILE *out, const json_t *value)
{
    if (json_is_string(value) || json_is_array(value))
        print_text(out, value);
    else if (json_is_real(value))
        fprintf(out, "%.15g", json_real_value(value));
    else if (!json_is_null(value))
        json_dumpf(value, out, JSON_ENCODE_ANY);
}

void csv_print(json_t *row, bool keys, FILE *out)
{
    const char *comma = "";
    const char *key;
    json_t *value;
    json_object_foreach(row, key, value)
    {
        fputs(comma, out);
        comma = ",";
        if (keys)
            fputs(key, out);
        else
            print_value(out, value);
    }
    fputc('\n', out);
    json_decref(row);
}

void csv_print_keys(const struct column *columns, unsigned traits, FILE *out)
{
    for (const struct column *column = columns; column->type; column++)
        if (column->key && !(column->unless & traits))
            fprintf(out, ",%s", column->key);
}
