"""Whole jobs, from the paths and names that a user gives to what is written for them."""
