// By infer_activation.
const uint GELU = 1, SIGMOID = 2, TANH = 3, SWIGLU_OAI = 4;
const float OAI_LIMIT = 7;

float sigmoid(float x)
{
    return 1 / (1 + exp(min(-x, 80.0)));
}

// GELU's tanh form is a sigmoid too, and as one it cannot overflow to NaN. Some drivers' tanh() does.
float activate(uint activation, float x)
{
    switch (activation) {
    case GELU:
        return x * sigmoid(1.5957691216 * x * (1 + 0.044715 * x * x));
    case SIGMOID:
        return sigmoid(x);
    case TANH:
        return abs(x) < 0.04 ? x - x * x * x / 3 : 2 * sigmoid(2 * x) - 1;
    case SWIGLU_OAI:
        return min(x, OAI_LIMIT) * sigmoid(1.702 * min(x, OAI_LIMIT));
    }
    return x * sigmoid(x);
}

float glu(uint activation, float gate, float up)
{
    return activate(activation, gate) * (activation == SWIGLU_OAI ? clamp(up, -OAI_LIMIT, OAI_LIMIT) + 1 : up);
}
