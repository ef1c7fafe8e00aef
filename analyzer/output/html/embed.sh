#!/bin/sh
# Prints each file as a C array, with the hash by which a Content-Security-Policy allows it and nothing else.
set -eu
for file; do
    name=$(basename "$file" | tr . _)
    echo "static const unsigned char ${name}[] = {"
    od -An -v -tu1 "$file" | sed 's/[0-9]\{1,\}/&,/g'
    echo "};"
    hash=$(sha256sum <"$file" | cut -c1-64 | tr a-f A-F | basenc -d --base16 | base64)
    test ${#hash} = 44
    echo "static const char ${name}_hash[] = \"sha256-$hash\";"
done
