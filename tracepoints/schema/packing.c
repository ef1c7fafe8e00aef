/* A stamp is seldom far from the one before, and most steps have only a start or only an end. So the packed words
 * hold 16-bit codes: one for a short difference, two for a long one, and one to say which halves are known from now on.
 */
#include "tracepoints/schema/packing.h"

#include <stdbool.h>
#include <string.h>

enum { CODES_PER_WORD = 4, CODE_BITS = 16, FIRST_LONG_CODE = 0xc000, FIRST_HALVES_CODE = 0xfffc };
enum { START_KNOWN = 1, END_KNOWN = 2, BOTH_KNOWN = START_KNOWN | END_KNOWN };

/* Differences are stored with these added. Steps that overlap make short ones negative. */
enum { SHORT_BIAS = 1 << 13, LONG_BIAS = 1 << 29 };

struct packer {
    uint64_t *words;
    uint64_t codes; /* passes `room` if they do not fit */
    uint64_t room;
    uint32_t last;
    bool failed;
};

/* Our hosts are little-endian, so the codes lie in memory in their order. */
static inline void put_code(struct packer *packer, uint16_t code)
{
    if (packer->codes < packer->room)
        memcpy((char *)packer->words + packer->codes * sizeof code, &code, sizeof code);
    packer->codes++;
}

static inline void put_stamp(struct packer *packer, uint32_t stamp)
{
    uint32_t difference = stamp - packer->last;
    packer->last = stamp;
    if (difference + SHORT_BIAS < FIRST_LONG_CODE) {
        put_code(packer, (uint16_t)(difference + SHORT_BIAS));
        return;
    }
    uint32_t high = FIRST_LONG_CODE + ((difference + LONG_BIAS) >> CODE_BITS);
    packer->failed |= high >= FIRST_HALVES_CODE;
    put_code(packer, (uint16_t)high);
    put_code(packer, (uint16_t)difference);
}

uint32_t differences_pack(const uint64_t *plain, uint32_t count, uint64_t *packed)
{
    struct packer packer = {.room = (uint64_t)(count ? count - 1 : 0) * CODES_PER_WORD};
    packer.words = packed;
    unsigned known = BOTH_KNOWN;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t start = (uint32_t)(plain[i] >> 32);
        uint32_t end = (uint32_t)plain[i];
        unsigned halves = (start != UINT32_MAX ? START_KNOWN : 0) | (end != UINT32_MAX ? END_KNOWN : 0);
        if (halves != known || !halves)
            put_code(&packer, (uint16_t)(FIRST_HALVES_CODE + halves));
        known = halves;
        if (known & START_KNOWN)
            put_stamp(&packer, start);
        if (known & END_KNOWN)
            put_stamp(&packer, end);
    }
    while (packer.codes % CODES_PER_WORD)
        put_code(&packer, FIRST_HALVES_CODE + BOTH_KNOWN);
    return packer.failed || packer.codes > packer.room ? 0 : (uint32_t)(packer.codes / CODES_PER_WORD);
}

struct unpacker {
    const uint64_t *words;
    uint64_t next; /* passes `codes` if a word is cut short */
    uint64_t codes;
    uint32_t last;
};

static inline uint32_t take_code(struct unpacker *unpacker)
{
    uint16_t code = 0;
    if (unpacker->next < unpacker->codes)
        memcpy(&code, (const char *)unpacker->words + unpacker->next * sizeof code, sizeof code);
    unpacker->next++;
    return code;
}

static inline uint32_t take_stamp(struct unpacker *unpacker, uint32_t code)
{
    if (code < FIRST_LONG_CODE)
        return unpacker->last += code - SHORT_BIAS;
    return unpacker->last += ((code - FIRST_LONG_CODE) << CODE_BITS | take_code(unpacker)) - LONG_BIAS;
}

uint32_t differences_unpack(const uint64_t *packed, uint32_t count, uint64_t *plain)
{
    struct unpacker unpacker = {.words = packed, .codes = (uint64_t)count * CODES_PER_WORD};
    uint32_t made = 0;
    for (unsigned known = BOTH_KNOWN; unpacker.next < unpacker.codes;) {
        uint32_t code = take_code(&unpacker);
        if (code >= FIRST_HALVES_CODE) {
            known = code - FIRST_HALVES_CODE;
            if (!known)
                plain[made++] = UINT64_MAX;
        } else if (known == BOTH_KNOWN) {
            uint64_t start = take_stamp(&unpacker, code);
            plain[made++] = start << 32 | take_stamp(&unpacker, take_code(&unpacker));
        } else {
            uint64_t stamp = known ? take_stamp(&unpacker, code) : UINT32_MAX;
            plain[made++] = known == START_KNOWN ? stamp << 32 | UINT32_MAX : (uint64_t)UINT32_MAX << 32 | stamp;
        }
    }
    return unpacker.next == unpacker.codes ? made : 0;
}
