"""The direct generator for series: a few recurrent cells, each with its share of the steps."""
