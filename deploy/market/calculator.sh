# Answers a prompt such as "17 * 3".
awk '
    NF != 3                { exit 1 }
    $2 == "+"              { print $1 + $3; exit }
    $2 == "-"              { print $1 - $3; exit }
    $2 == "*"              { print $1 * $3; exit }
    $2 == "/" && $3 != 0   { print $1 / $3; exit }
                           { exit 1 }
'
