# Takes the last amount, with either decimal mark, and the currency from a code or a sign.
{
    if ($0 ~ /EUR|€/) currency = "EUR"
    if ($0 ~ /GBP|£/) currency = "GBP"
    if ($0 ~ /USD|\$/) currency = "USD"
    for (rest = $0; match(rest, /[0-9][0-9.,]*[.,][0-9][0-9]/); rest = substr(rest, RSTART + RLENGTH))
        cents = substr(rest, RSTART, RLENGTH)
}
END {
    gsub(/[.,]/, "", cents)
    printf "{\"currency\": \"%s\", \"total\": %s}\n", currency, cents == "" ? "null" : sprintf("%.2f", cents / 100)
}
