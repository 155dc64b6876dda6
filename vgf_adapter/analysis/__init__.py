"""Pure functions from the IR to cost, layers, quantisation, weight statistics and differences."""
