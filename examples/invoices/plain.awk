# Knows one layout, "Total: USD 123.45". For any other its answer has no total, and fails the schema.
match($0, /Total: [A-Z][A-Z][A-Z] [0-9]+\.[0-9][0-9]/) { split(substr($0, RSTART, RLENGTH), found, " ") }
END { printf "{\"currency\": \"%s\", \"total\": %s}\n", found[2], found[3] == "" ? "null" : found[3] }
