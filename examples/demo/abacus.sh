#!/bin/sh
# Multiplies with the shell's integers: it drops fractions, and overflows past 64 bits.
read -r left _ right
case "$left$right" in
*[!0-9.]* | '')
    echo "expected NUMBER * NUMBER" >&2
    exit 1
    ;;
esac
echo $((${left%.*} * ${right%.*}))
