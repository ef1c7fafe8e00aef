#include "model/rope.h"

#include "base/error.h"

#include <math.h>

static infer_status check_divisors(const struct gguf_tensor *tensor)
{
    for (uint64_t i = 0; tensor && i < tensor->ne[0]; i++) {
        float divisor;
        memcpy(&divisor, tensor->data + i * sizeof divisor, sizeof divisor);
        if (!(divisor > 0))
            return FAIL(INFER_ERROR_FORMAT, "tensor '%s' holds %g, but its factors must be positive",
                        SHOW(tensor->name), divisor);
    }
    return INFER_OK;
}

infer_status rope_check(const struct config *config, const struct tensor_set *shared)
{
    const struct rope_config *rope = &config->rope;
    bool has_long = shared->of[ROLE_ROPE_LONG], has_short = shared->of[ROLE_ROPE_SHORT];
    if (has_long != has_short || (rope->scaling == ROPE_SCALING_LONG && !has_long))
        return FAIL(INFER_ERROR_FORMAT,
                    "LongRoPE needs both 'rope_factors_short.weight' and 'rope_factors_long.weight'");
    if (has_long + (shared->of[ROLE_ROPE_FREQS] != NULL) + (rope->scaling == ROPE_SCALING_YARN) > 1)
        return FAIL(INFER_ERROR_UNSUPPORTED, "only one of YaRN, LongRoPE and 'rope_freqs.weight' can apply");
    if (rope->scaling == ROPE_SCALING_YARN && (rope->factor < 1 || rope->beta_slow == 0 || rope->beta_fast == 0))
        return FAIL(INFER_ERROR_FORMAT, "YaRN needs a rope.scaling.factor of 1 or more, and betas above 0");
    TRY(check_divisors(shared->of[ROLE_ROPE_FREQS]));
    TRY(check_divisors(shared->of[ROLE_ROPE_SHORT]));
    return check_divisors(shared->of[ROLE_ROPE_LONG]);
}

/* The index of the pair that makes so many full turns over the original context. */
static double pair_with_turns(const struct rope_config *config, double turns)
{
    return config->dims / 2.0 * log(config->original_context / (2 * M_PI * turns)) / log((double)config->base);
}

float yarn_magnitude(const struct rope_config *config)
{
    return 1 + 0.1F * logf(config->factor);
}

/* Fast pairs keep their speed, slow ones are slowed by the factor, and those between get a blend. */
static void apply_yarn(const struct rope_config *config, struct rope *rope)
{
    double first = fmax(floor(pair_with_turns(config, config->beta_fast)), 0);
    double last = fmin(ceil(pair_with_turns(config, config->beta_slow)), config->dims - 1);
    for (uint32_t i = 0; i < config->dims / 2; i++) {
        double slowed = fmin(fmax((i - first) / fmax(last - first, 0.001), 0), 1);
        rope->divisors[i] = (float)(1 / (1 - slowed + slowed / config->factor));
    }
    rope->divisors_name = "rope_yarn";
    rope->options.magnitude *= yarn_magnitude(config);
}

static void take_divisors(struct rope *rope, const char *name, const struct gguf_tensor *tensor)
{
    if (tensor) {
        rope->divisors_name = name;
        memcpy(rope->divisors, tensor->data, tensor->size);
    }
}

struct rope rope_for_context(const struct config *config, const struct tensor_set *shared, uint32_t context)
{
    struct rope rope = {.options = INFER_ROPE_OPTIONS_INIT};
    rope.options.pairing = config->architecture->pairing;
    rope.options.dims = (int32_t)config->rope.dims;
    rope.options.base = config->rope.base;
    rope.options.magnitude = config->rope.magnitude;
    if (config->rope.scaling == ROPE_SCALING_LINEAR)
        rope.options.position_scale = 1 / config->rope.factor;
    if (config->rope.scaling == ROPE_SCALING_YARN)
        apply_yarn(&config->rope, &rope);

    take_divisors(&rope, "rope_freqs.weight", shared->of[ROLE_ROPE_FREQS]);
    if (context > config->rope.original_context)
        take_divisors(&rope, "rope_factors_long.weight", shared->of[ROLE_ROPE_LONG]);
    else
        take_divisors(&rope, "rope_factors_short.weight", shared->of[ROLE_ROPE_SHORT]);
    return rope;
}
