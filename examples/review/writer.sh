# Leaves out its source until a reviewer asks for one.
echo "Water boils at 100 °C at sea level, and at less on a mountain."
if grep -q "Name a source"; then
    echo "Source: CRC Handbook of Chemistry and Physics."
fi
