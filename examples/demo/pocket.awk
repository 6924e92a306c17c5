# Multiplies in floating point, and shows twelve digits like a pocket calculator.
{ printf "%.12g\n", $1 * $3 }
