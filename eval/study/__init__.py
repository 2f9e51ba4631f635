"""Methods compared over seeds: the raw results, their statistics, and a table and plot."""
