# Usage: voter.sh WORD STATEMENT. Each voter sees the options in another order, and answers with
# the label that it saw.
label=$(grep "^Option .*$1" | cut -d : -f 1)
printf '{"vote": "%s", "statement": "%s"}\n' "$label" "$2"
