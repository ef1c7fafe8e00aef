#include "vulkan/clock_fit.h"

/* The most that the unit may be in doubt, and that a reading may stray, as a share of the whole time. */
#define MAX_DOUBT 0.01

static double width(const struct clock_sample *sample)
{
    return sample->after_ns - sample->before_ns;
}

static double middle(const struct clock_sample *sample)
{
    return (sample->before_ns + sample->after_ns) / 2;
}

/* Where the queries are closest, the device was disturbed least. */
static const struct clock_sample *tightest(const struct clock_sample *samples, size_t count)
{
    const struct clock_sample *best = samples;
    for (size_t i = 1; i < count; i++)
        if (width(&samples[i]) < width(best))
            best = &samples[i];
    return best;
}

const char *clock_fit_samples(const struct clock_sample *samples, size_t rounds, size_t per_round, double *ns_per_tick)
{
    const struct clock_sample *first = tightest(samples, per_round);
    const struct clock_sample *last = tightest(samples + (rounds - 1) * per_round, per_round);
    double elapsed = middle(last) - middle(first);
    if (elapsed <= 0)
        return "the timestamp queries do not advance";
    if (last->ticks <= first->ticks)
        return "the clock does not advance";
    if ((width(first) + width(last)) / 2 > MAX_DOUBT * elapsed)
        return "the device was too busy for the clock to be measured";

    double unit = elapsed / (double)(last->ticks - first->ticks);
    for (size_t i = 0; i < rounds * per_round; i++) {
        double time = middle(first) + unit * (double)(int64_t)(samples[i].ticks - first->ticks);
        if (time < samples[i].before_ns - MAX_DOUBT * elapsed || time > samples[i].after_ns + MAX_DOUBT * elapsed)
            return "the clock does not keep pace with timestamp queries";
    }
    *ns_per_tick = unit;
    return NULL;
}
