"""Pure functions from the IR to findings and the smallest target."""
