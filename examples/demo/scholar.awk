# Multiplies by long multiplication, which is exact at any length.
function decimals(number) {
    return index(number, ".") ? length(number) - index(number, ".") : 0
}

{
    left = $1 ""; right = $3 ""
    places = decimals(left) + decimals(right)
    sub(/\./, "", left); sub(/\./, "", right)

    for (i = 1; i <= length(left); i++)
        for (j = 1; j <= length(right); j++)
            column[i + j] += substr(left, i, 1) * substr(right, j, 1)

    digits = length(left) + length(right)
    for (i = digits; i >= 1; i--) {
        column[i - 1] += int(column[i] / 10)
        product = (i == digits - places + 1 ? "." : "") (column[i] % 10) product
    }

    if (places) { sub(/0+$/, "", product); sub(/\.$/, "", product) }
    sub(/^0+/, "", product)
    print (product ~ /^[1-9]/ ? "" : "0") product
}
