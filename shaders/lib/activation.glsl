// By infer_activation. GELU's tanh form is a sigmoid too, and as one it cannot overflow to NaN.
float activate(uint activation, float x)
{
    float argument = activation == 0 ? x : 1.5957691216 * x * (1 + 0.044715 * x * x);
    return x / (1 + exp(min(-argument, 80.0)));
}
