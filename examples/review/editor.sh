# Reads only the work, which the prompt holds between two marked lines.
if sed -n '/^<<<BEGIN WORK /,/^<<<END WORK /p' | grep -q "^Source: "; then
    echo "APPROVE: the figure now has a source."
else
    echo "REVISE: Name a source for the figure."
fi
