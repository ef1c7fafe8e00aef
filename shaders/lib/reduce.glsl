// Sums and maxima across a team or a workgroup. Every thread of the workgroup must make the call.

#if SUBGROUPS

#define team_max_key subgroupMax

// Not subgroupAdd() and subgroupMax(), for which NVIDIA's compiler adds code in case some lanes are missing.
float team_sum(float value)
{
    [[unroll]] for (uint distance = 1; distance < LANES; distance *= 2)
        value += subgroupShuffleXor(value, distance);
    return value;
}

float team_max(float value)
{
    [[unroll]] for (uint distance = 1; distance < LANES; distance *= 2)
        value = max(value, subgroupShuffleXor(value, distance));
    return value;
}

// Four sums for little more than the price of one: lane i ends up with that of element i % 4.
float team_sum_each(vec4 values)
{
    bool upper = (LANE & 2) != 0;
    vec2 pair = (upper ? values.zw : values.xy) + subgroupShuffleXor(upper ? values.xy : values.zw, 2);
    bool odd = (LANE & 1) != 0;
    float sum = (odd ? pair.y : pair.x) + subgroupShuffleXor(odd ? pair.x : pair.y, 1);
    [[unroll]] for (uint distance = 4; distance < LANES; distance *= 2)
        sum += subgroupShuffleXor(sum, distance);
    return sum;
}

#else

shared vec4 lane_values[THREADS];

void publish(vec4 values)
{
    barrier();
    lane_values[THREAD] = values;
    barrier();
}

float team_sum_each(vec4 values)
{
    publish(values);
    float sum = 0;
    for (uint lane = 0; lane < LANES; lane++)
        sum += lane_values[TEAM * LANES + lane][LANE % 4];
    return sum;
}

float team_sum(float value)
{
    return team_sum_each(vec4(value));
}

float team_max(float value)
{
    publish(vec4(value));
    for (uint lane = 0; lane < LANES; lane++)
        value = max(value, lane_values[TEAM * LANES + lane].x);
    return value;
}

// In halves, which floats hold exactly.
uint team_max_key(uint key)
{
    publish(vec4(key >> 16, key & 0xffff, 0, 0));
    for (uint lane = 0; lane < LANES; lane++) {
        uvec2 halves = uvec2(lane_values[TEAM * LANES + lane].xy);
        key = max(key, halves.x << 16 | halves.y);
    }
    return key;
}

#endif

shared float team_values[TEAMS];

void publish_team(float value)
{
    barrier();
    if (LANE == 0)
        team_values[TEAM] = value;
    barrier();
}

float group_sum(float value)
{
    value = team_sum(value);
    if (TEAMS == 1)
        return value;
    publish_team(value);
    float sum = 0;
    [[unroll]] for (uint team = 0; team < TEAMS; team++)
        sum += team_values[team];
    return sum;
}

float group_max(float value)
{
    value = team_max(value);
    if (TEAMS == 1)
        return value;
    publish_team(value);
    [[unroll]] for (uint team = 0; team < TEAMS; team++)
        value = max(value, team_values[team]);
    return value;
}
