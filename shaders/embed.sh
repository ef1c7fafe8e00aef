#!/bin/sh
# Prints the C table of the shader variants named on the command line.
set -eu
echo '#include "shaders/embedded.h"'
index=0
for variant; do
    printf 'static const uint32_t code_%d[] =\n#include "%s.inc"\n;\n' $index "$variant"
    index=$((index + 1))
done
echo 'const struct embedded_shader embedded_shaders[] = {'
index=0
for variant; do
    printf '    {"%s", code_%d, sizeof code_%d},\n' "$variant" $index $index
    index=$((index + 1))
done
echo '    {0}};'
