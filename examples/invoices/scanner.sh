#!/bin/sh
# Reads the prompt, and the text of any uncompressed PDF that came with it.
{
    cat
    echo
    if [ -n "$TENDERBUS_FILES" ]; then
        sed -n 's/^(\(.*\)) Tj.*/\1/p' "$TENDERBUS_FILES"/*
    fi
} | awk -f reader.awk
