"""Load time and memory against the size of a graph."""
