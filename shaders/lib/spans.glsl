// What the kernels of recurrent layers share.
#include "../recurrent.h"
#include "activation.glsl"

layout(buffer_reference, std430, buffer_reference_align = 4) readonly buffer Spans { span_entry at[]; };
