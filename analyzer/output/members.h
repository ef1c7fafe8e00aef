#ifndef ANALYZER_OUTPUT_MEMBERS_H
#define ANALYZER_OUTPUT_MEMBERS_H

#include "analyzer/output/values.h"

#include <string.h>

/* An array of the names that '+' joins. NULL without memory. */
static inline json_t *members_to_json(const char *members)
{
    json_t *array = json_array();
    while (*members) {
        size_t length = strcspn(members, "+");
        append(&array, json_stringn(members, length));
        members += length + (members[length] == '+');
    }
    return array;
}

#endif
